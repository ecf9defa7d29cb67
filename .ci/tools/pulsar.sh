maven_jars pulsar .ci/tools/pulsar.pom.xml
