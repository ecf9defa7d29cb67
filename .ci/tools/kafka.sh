maven_jars kafka .ci/tools/kafka.pom.xml
