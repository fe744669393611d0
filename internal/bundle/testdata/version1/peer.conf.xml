<configuration>
  <property>
    <name>hbase.rpc.tls.truststore.location</name>
    <value>${env.HBMR_BUNDLE}/file3.jks</value>
  </property>
</configuration>