command -v npm >/dev/null || debian_packages nodejs npm
once azurite 3.35.0 npm install --silent --ignore-scripts --prefix "$TOOLS/azurite" azurite@3.35.0
