import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.crypto.keytools.KeyToolkit;
import org.apache.parquet.crypto.keytools.KmsClient;

/** The key service of tests/spark.py. A master key is its id over and over. */
public class KeyService implements KmsClient {
    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    private static byte[] masterKey(String id) {
        return Arrays.copyOf(bytes(id.repeat(16)), 16);
    }

    @Override
    public void initialize(Configuration settings, String instance, String url, String token) {}

    @Override
    public String wrapKey(byte[] key, String id) {
        return KeyToolkit.encryptKeyLocally(key, masterKey(id), bytes(id));
    }

    @Override
    public byte[] unwrapKey(String wrapped, String id) {
        return KeyToolkit.decryptKeyLocally(wrapped, masterKey(id), bytes(id));
    }
}
