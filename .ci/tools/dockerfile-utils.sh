npm_package dockerfile-utils 0.16.3
