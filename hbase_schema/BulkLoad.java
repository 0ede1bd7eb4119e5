package tinyrec;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.CRC32;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.filter.RandomRowFilter;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.mapreduce.HFileOutputFormat2;
import org.apache.hadoop.hbase.regionserver.BloomType;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Creates a generation's tables, writes their HFiles, adopts them and counts the rows.
 *
 * <p>It reads the lines of lines.py and writes the cells of layout.py. Whole rows are shuffled and
 * become cells only in the reducer, which sorts a fiftieth as many records. bulk_load.py starts it,
 * and reads the lines that begin with "tinyrec". It is Java 8, on HBase's public API.
 */
public class BulkLoad extends Configured implements Tool {
  private static final byte[] PACKED = Bytes.toBytes("p");
  private static final byte[] RANKED = Bytes.toBytes("r");
  private static final byte[] HEAD = Bytes.toBytes("head");
  private static final byte[] CHECKSUMS = Bytes.toBytes("sum");
  private static final int HEAD_ENTRIES = 50;
  private static final long HIGHEST_SCORE = 9_999_999_999L;
  private static final long LINE_BYTES_PER_REGION = 1L << 30;
  private static final int FEWEST_REGIONS = 2;
  private static final int SCANS_PER_SERVER = 2;
  private static final String TABLE = "tinyrec.table";
  private static final String OPAQUE = "tinyrec.opaque";

  private final List<Job> running = new CopyOnWriteArrayList<>();

  /** Picks out one table's lines. */
  public static class Rows extends Mapper<LongWritable, Text, ImmutableBytesWritable, Text> {
    private final Text entries = new Text();
    private byte[] table;

    @Override
    protected void setup(Context context) {
      table = Bytes.toBytes(context.getConfiguration().get(TABLE) + "\t");
    }

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      byte[] bytes = line.getBytes();
      if (Bytes.startsWith(bytes, table)) {
        int tab = line.find("\t", table.length);
        entries.set(bytes, tab + 1, line.getLength() - tab - 1);
        context.write(new ImmutableBytesWritable(bytes, table.length, tab - table.length), entries);
      }
    }
  }

  /** A key that comes twice makes one row, and so fails the count. */
  public static class Cells
      extends Reducer<ImmutableBytesWritable, Text, ImmutableBytesWritable, Cell> {
    private final long now = System.currentTimeMillis();

    @Override
    protected void reduce(ImmutableBytesWritable key, Iterable<Text> lines, Context context)
        throws IOException, InterruptedException {
      byte[] row = key.copyBytes();
      String line = lines.iterator().next().toString();
      if (line.startsWith("=")) {
        writePacked(key, Base64.getDecoder().decode(line.substring(1)), new byte[0], context);
        return;
      }
      String[] entries = line.split(" ");
      int inHead = Math.min(entries.length, HEAD_ENTRIES);
      writePacked(key, packed(entries, 0, inHead), packed(entries, inHead, entries.length), context);
      // A user's latest clicks come last, with a score of 0, and are only in the head.
      for (int rank = 1; rank <= entries.length && !entries[rank - 1].startsWith("0:"); rank++) {
        String entry = entries[rank - 1];
        String score = entry.substring(0, entry.indexOf(':'));
        String qualifier = padded(HIGHEST_SCORE - Long.parseLong(score), 10) + ':'
            + padded(rank, 8) + entry.substring(score.length());
        context.write(
            key, new KeyValue(row, RANKED, Bytes.toBytes(qualifier), now, Bytes.toBytes(score)));
      }
    }

    private void writePacked(ImmutableBytesWritable key, byte[] head, byte[] tail, Context context)
        throws IOException, InterruptedException {
      byte[] row = key.copyBytes();
      byte[] checksums = Bytes.toBytes(checksum(row, head) + checksum(tail));
      context.write(key, new KeyValue(row, PACKED, HEAD, now, head));
      context.write(key, new KeyValue(row, PACKED, CHECKSUMS, now, checksums));
    }

    private static byte[] packed(String[] entries, int from, int to) throws IOException {
      String text = String.join(":", Arrays.copyOfRange(entries, from, to)).replace(':', '\0');
      text = from < to ? text + '\0' : text;
      return Bytes.toBytes(text.contains("%") ? URLDecoder.decode(text, "UTF-8") : text);
    }

    private static String checksum(byte[]... parts) {
      CRC32 crc = new CRC32();
      for (byte[] part : parts) {
        crc.update(part);
      }
      return Long.toHexString(crc.getValue() | 1L << 32).substring(1); // always eight digits
    }

    private static String padded(long number, int width) {
      String digits = Long.toString(number);
      return "0000000000".substring(0, width - digits.length()) + digits;
    }
  }

  /** Arguments: LINES SIZE STAGING CATALOG DATASET LEASE, then TABLE=HBASE_NAME for each table. */
  @Override
  public int run(String[] args) throws Exception {
    Map<String, TableName> tables = new LinkedHashMap<>();
    for (String pair : Arrays.copyOfRange(args, 6, args.length)) {
      tables.put(pair.split("=")[0], TableName.valueOf(pair.split("=")[1]));
    }
    Path abandoned = new Path(getConf().get("hbase.fs.tmp.dir"), args[2]);
    Path staging = new Path(abandoned, args[5]);
    FileSystem files = staging.getFileSystem(getConf());
    try (Connection hbase = ConnectionFactory.createConnection(getConf())) {
      requireLease(hbase, TableName.valueOf(args[3]), args[4], args[5]);
      files.delete(abandoned, true);
      files.mkdirs(staging);
      files.deleteOnExit(staging);
      say("stage Creating tables");
      create(hbase.getAdmin(), tables.values(), Long.parseLong(args[1]));
      say("stage Writing HFiles");
      for (String table : tables.keySet()) {
        submit(hbase, table, tables.get(table), new Path(args[0]), staging);
      }
      awaitJobs();
      say("stage Adopting and counting HFiles");
      for (String table : tables.keySet()) {
        BulkLoadHFiles.create(getConf()).bulkLoad(tables.get(table), new Path(staging, table));
        long rows = count(hbase, tables.get(table), PACKED);
        if (!getConf().getStringCollection(OPAQUE).contains(table)) {
          rows = Math.min(rows, count(hbase, tables.get(table), RANKED));
        }
        say("rows " + table + " " + rows);
      }
    }
    return 0;
  }

  /** The `hbase` on PATH and the Thrift address could lead to different clusters. */
  private static void requireLease(Connection hbase, TableName catalog, String row, String lease)
      throws IOException {
    if (!hbase.getAdmin().tableExists(catalog)
        || !Bytes.toString(hbase.getTable(catalog).get(new Get(Bytes.toBytes(row))).value())
            .contains(lease)) {
      throw new IOException("the `hbase` on PATH talks to another cluster than --store does");
    }
  }

  private static void create(Admin admin, Iterable<TableName> names, long lineBytes)
      throws Exception {
    long servers = admin.getRegionServers().size();
    long regions = Math.max(Math.max(FEWEST_REGIONS, servers), lineBytes / LINE_BYTES_PER_REGION);
    byte[][] splits = new byte[(int) regions - 1][];
    for (int split = 0; split < splits.length; split++) {
      splits[split] = Bytes.toBytes(String.format("%04x", (split + 1) * 0x10000L / regions));
    }
    List<Future<Void>> created = new ArrayList<>();
    for (TableName name : names) {
      TableDescriptor table = TableDescriptorBuilder.newBuilder(name)
          .setColumnFamily(family(PACKED, DataBlockEncoding.ROW_INDEX_V1))
          .setColumnFamily(family(RANKED, DataBlockEncoding.FAST_DIFF))
          .build();
      created.add(admin.createTableAsync(table, splits));
    }
    for (Future<Void> table : created) {
      table.get();
    }
  }

  private static ColumnFamilyDescriptor family(byte[] name, DataBlockEncoding encoding) {
    return ColumnFamilyDescriptorBuilder.newBuilder(name)
        .setMaxVersions(1)
        .setBloomFilterType(BloomType.ROW)
        .setDataBlockEncoding(encoding)
        .build();
  }

  private void submit(Connection hbase, String table, TableName name, Path lines, Path staging)
      throws Exception {
    Job job = Job.getInstance(getConf(), "tinyrec: HFiles of " + name);
    Configuration conf = job.getConfiguration();
    conf.set(TABLE, table);
    conf.set("hbase.fs.tmp.dir", staging.toString());
    job.setJarByClass(BulkLoad.class);
    job.setMapperClass(Rows.class);
    job.setMapOutputKeyClass(ImmutableBytesWritable.class);
    job.setMapOutputValueClass(Text.class);
    HFileOutputFormat2.configureIncrementalLoad(
        job, hbase.getTable(name), hbase.getRegionLocator(name));
    job.setReducerClass(Cells.class);
    FileInputFormat.setInputPaths(job, lines);
    FileOutputFormat.setOutputPath(job, new Path(staging, table));
    if ("file".equals(lines.toUri().getScheme())) {
      conf.set("mapreduce.framework.name", "local"); // other machines cannot read these files
    }
    if ("local".equals(conf.get("mapreduce.framework.name", "local"))) {
      conf.unset("tmpjars");
    }
    job.submit();
    running.add(job);
  }

  private void awaitJobs() throws Exception {
    int submitted = running.size();
    while (!running.isEmpty()) {
      Thread.sleep(200);
      double left = 0;
      for (Job job : running) {
        if (!job.isComplete()) {
          left += 1 - (job.mapProgress() + job.reduceProgress()) / 2;
        } else if (running.remove(job) && !job.isSuccessful()) {
          throw new IOException(job.getJobID() + " failed: " + job.getStatus().getFailureInfo());
        }
      }
      say("percent " + (int) (100 - 100 * left / submitted));
    }
  }

  /** Regions are scanned side by side, so that more servers finish sooner. */
  private static long count(Connection hbase, TableName table, byte[] family) throws Exception {
    int scans = SCANS_PER_SERVER * hbase.getAdmin().getRegionServers().size();
    ExecutorService pool = Executors.newFixedThreadPool(scans);
    List<Future<Long>> counts = new ArrayList<>();
    byte[][] starts = hbase.getRegionLocator(table).getStartKeys();
    for (int region = 0; region < starts.length; region++) {
      byte[] end = region + 1 < starts.length ? starts[region + 1] : HConstants.EMPTY_END_ROW;
      Scan scan = new Scan().withStartRow(starts[region]).withStopRow(end);
      counts.add(pool.submit(() -> rowsIn(hbase, table, scan.addFamily(family))));
    }
    pool.shutdown();
    long rows = 0;
    for (Future<Long> count : counts) {
      rows += count.get();
    }
    return rows;
  }

  /** The filter drops every row, so the region server counts them and sends none. */
  private static long rowsIn(Connection hbase, TableName table, Scan scan) throws IOException {
    scan.setFilter(new RandomRowFilter(-1)).setCacheBlocks(false).setScanMetricsEnabled(true);
    try (ResultScanner scanner = hbase.getTable(table).getScanner(scan)) {
      scanner.next();
      return scanner.getScanMetrics().countOfRowsScanned.get();
    }
  }

  /** Standard input closes when tinyrec ends, even if it is killed. */
  private void stopWithParent() {
    try {
      System.in.read();
      killJobs();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    } finally {
      System.exit(1);
    }
  }

  private void killJobs() throws IOException {
    for (Job job : running) {
      job.killJob();
    }
  }

  private static void say(String news) {
    System.out.println("tinyrec " + news);
  }

  public static void main(String[] args) throws IOException {
    BulkLoad load = new BulkLoad();
    new Thread(load::stopWithParent).start();
    int status = 1;
    try {
      status = ToolRunner.run(HBaseConfiguration.create(), load, args);
    } catch (Exception error) {
      say("error " + (error.getClass() == IOException.class ? error.getMessage() : error));
      load.killJobs();
    } finally {
      System.exit(status);
    }
  }
}
