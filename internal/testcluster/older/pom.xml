<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of an older HBase, with the Hadoop that it was built for. versions.go fills in the version. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hbmr</groupId>
  <artifactId>older</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>${hbase}</version></dependency>
  </dependencies>
</project>
