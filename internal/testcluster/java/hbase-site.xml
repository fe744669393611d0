<?xml version="1.0" encoding="UTF-8"?>
<!-- What every JVM needs, with or without a cluster: codecs that work without Hadoop's native library. -->
<configuration>
  <property><name>hbase.defaults.for.version.skip</name><value>true</value></property>
  <property><name>hbase.io.compress.snappy.codec</name><value>org.apache.hadoop.hbase.io.compress.xerial.SnappyCodec</value></property>
  <property><name>hbase.io.compress.zstd.codec</name><value>org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec</value></property>
</configuration>
