npm_package azurite 3.35.0
