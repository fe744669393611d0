<configuration>
  <property>
    <name>hbase.client.keytab.file</name>
    <value>${env.HBMR_BUNDLE}/file1</value>
  </property>
</configuration>