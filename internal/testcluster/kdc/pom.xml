<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of the KDC, which stay off the servers' classpath. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hbmr</groupId>
  <artifactId>kdc</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kerby</groupId><artifactId>kerb-simplekdc</artifactId><version>2.1.2</version></dependency>
  </dependencies>
</project>
