import java.io.File;
import org.apache.kerby.kerberos.kerb.server.KdcConfigKey;
import org.apache.kerby.kerberos.kerb.server.SimpleKdcServer;

/** Kdc DIR REALM PORT PRINCIPAL... serves a realm, and gives each principal a keytab and a ticket cache in DIR. */
public final class Kdc {
  public static void main(String[] args) throws Exception {
    File dir = new File(args[0]);
    File work = new File(dir, "work");
    work.mkdir();
    SimpleKdcServer kdc = new SimpleKdcServer();
    kdc.setWorkDir(work);
    kdc.setKdcRealm(args[1]);
    kdc.setKdcHost("127.0.0.1");
    kdc.setKdcTcpPort(Integer.parseInt(args[2]));
    kdc.setAllowUdp(false);
    kdc.getKdcConfig().setString(KdcConfigKey.ENCRYPTION_TYPES, "aes256-cts-hmac-sha1-96 aes128-cts-hmac-sha1-96");
    kdc.init();
    kdc.start();
    kdc.getKrbClient().setTimeout(60_000); // a second by default, which a busy machine misses
    for (int i = 3; i < args.length; i++) {
      String principal = args[i] + "@" + args[1];
      String name = args[i].split("/")[0];
      File keytab = new File(dir, name + ".keytab");
      kdc.createPrincipal(principal);
      kdc.exportPrincipal(principal, keytab);
      kdc.getKrbClient().storeTicket(kdc.getKrbClient().requestTgt(principal, keytab), new File(dir, name + ".cache"));
    }
    System.out.println("The realm is served");
    Thread.currentThread().join();
  }
}
