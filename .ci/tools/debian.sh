debian_packages chromium fonts-dejavu-core mariadb-server postgresql redis-server
