import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.StringJoiner;
import java.util.concurrent.Executor;
import org.apache.lucene.analysis.core.WhitespaceAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.search.BooleanClause.Occur;
import org.apache.lucene.search.similarities.BM25Similarity;
import org.apache.lucene.store.*;
import org.apache.lucene.util.Version;

/** Lucene as a benchmark peer: builds one segment, then answers one COMMAND-tab-query per line. */
public final class Peer {
  private static final String ID = "id";
  private static final String TEXT = "text";
  private static final Term DOOMED = new Term("doomed", "yes");
  private static final BM25Similarity BM25 = new BM25Similarity(1.2f, 0.75f);
  private static final double WRITER_MB = 1024;

  private final IndexSearcher searcher;

  private Peer(IndexReader reader) {
    searcher = new IndexSearcher(reader);
    searcher.setSimilarity(BM25);
    searcher.setQueryCache(null);
  }

  public static void main(String[] args) throws Exception {
    if (args.length == 3 && args[0].equals("index")) {
      index(Path.of(args[1]), Path.of(args[2]), 0);
    } else if (args.length == 5 && args[0].equals("index") && args[3].equals("--fragments")) {
      index(Path.of(args[1]), Path.of(args[2]), Integer.parseInt(args[4]));
    } else if (args.length == 4 && args[0].equals("index") && args[3].equals("--bp")) {
      indexReordered(Path.of(args[1]), Path.of(args[2]));
    } else if (args.length == 2 && args[0].equals("serve")) {
      serve(Path.of(args[1]));
    } else {
      System.err.println(
          "usage: run index CORPUS DIR [--bp | --fragments SEGMENT_DOCS] | run serve DIR");
      System.exit(2);
    }
  }

  private static IndexWriterConfig config() {
    IndexWriterConfig config = new IndexWriterConfig(new WhitespaceAnalyzer());
    config.setOpenMode(IndexWriterConfig.OpenMode.CREATE);
    config.setSimilarity(BM25);
    config.setRAMBufferSizeMB(WRITER_MB);
    config.setMergeScheduler(new SerialMergeScheduler());
    config.setUseCompoundFile(false);
    config.getMergePolicy().setNoCFSRatio(0);
    return config;
  }

  /** Builds one segment or, given segmentDocs, many of that size less every tenth document. */
  private static void index(Path corpus, Path dir, int segmentDocs) throws IOException {
    IndexWriterConfig config = config();
    if (segmentDocs > 0) {
      config.setMaxBufferedDocs(segmentDocs).setMergePolicy(NoMergePolicy.INSTANCE);
    }
    StoredField id = new StoredField(ID, "");
    TextField text = new TextField(TEXT, "", Field.Store.NO);
    Document document = new Document();
    document.add(id);
    document.add(text);
    Document doomed = new Document();
    document.forEach(doomed::add);
    doomed.add(new StringField(DOOMED.field(), DOOMED.text(), Field.Store.NO));
    ObjectMapper json = new ObjectMapper();
    try (Directory directory = FSDirectory.open(dir);
        IndexWriter writer = new IndexWriter(directory, config);
        BufferedReader lines = Files.newBufferedReader(corpus)) {
      long number = 0;
      for (String line; (line = lines.readLine()) != null; ) {
        JsonNode record = json.readTree(line);
        id.setStringValue(record.get(ID).asText());
        text.setStringValue(record.get(TEXT).asText());
        writer.addDocument(segmentDocs > 0 && ++number % 10 == 0 ? doomed : document);
      }
      if (segmentDocs > 0) {
        writer.deleteDocuments(DOOMED);
      } else {
        writer.forceMerge(1);
      }
    }
  }

  /** Recursive graph bisection lives in lucene-misc, which is optional: hence the reflection. */
  private static void indexReordered(Path corpus, Path dir) throws Exception {
    Class<?> type = Class.forName("org.apache.lucene.misc.index.BPIndexReorderer");
    Object reorderer = type.getConstructor().newInstance();
    type.getMethod("setRAMBudgetMB", double.class).invoke(reorderer, WRITER_MB);
    index(corpus, dir, 0);
    try (Directory directory = FSDirectory.open(dir);
        DirectoryReader unordered = DirectoryReader.open(directory)) {
      Object reordered =
          type.getMethod("reorder", CodecReader.class, Directory.class, Executor.class)
              .invoke(reorderer, unordered.leaves().get(0).reader(), directory, null);
      try (IndexWriter writer = new IndexWriter(directory, config())) {
        writer.addIndexes((CodecReader) reordered);
      }
    }
  }

  private static void serve(Path dir) throws IOException {
    try (Directory directory = new MMapDirectory(dir);
        DirectoryReader reader = DirectoryReader.open(directory)) {
      System.err.println("Lucene " + Version.LATEST + " on Java " + Runtime.version());
      Peer peer = new Peer(reader);
      BufferedReader in =
          new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      OutputStream out = new FileOutputStream(FileDescriptor.out);
      for (String line; (line = in.readLine()) != null; ) {
        int tab = line.indexOf('\t');
        String reply = peer.answer(line.substring(0, Math.max(tab, 0)), line.substring(tab + 1));
        out.write((reply + "\n").getBytes(StandardCharsets.UTF_8));
      }
    }
  }

  private String answer(String command, String input) throws IOException {
    return switch (command) {
      case "COUNT" -> Integer.toString(searcher.count(parse(input)));
      case "TOP_10" -> top(input, 10);
      case "TOP_100" -> top(input, 100);
      case "TOP_1000" -> top(input, 1000);
      case "TOP_10_COUNT" -> topAndCount(input, 10);
      case "TOP_100_COUNT" -> topAndCount(input, 100);
      case "IDS_10" -> ids(input, 10);
      default -> "UNSUPPORTED";
    };
  }

  /** The best k matches; pruning starts once countUpTo matches have been counted. */
  private TopDocs search(Query query, int k, int countUpTo) throws IOException {
    return searcher.search(query, new TopScoreDocCollectorManager(k, countUpTo));
  }

  private String top(String input, int k) throws IOException {
    search(parse(input), k, k);
    return "1";
  }

  /** Unions take two passes, a pruned ranking and an unscored count, so not all are scored. */
  private String topAndCount(String input, int k) throws IOException {
    Query query = parse(input);
    if (isUnion(query)) {
      search(query, k, k);
      return Integer.toString(searcher.count(query));
    }
    return Long.toString(search(query, k, Integer.MAX_VALUE).totalHits.value());
  }

  private String ids(String input, int k) throws IOException {
    StoredFields stored = searcher.storedFields();
    StringJoiner pairs = new StringJoiner(" ");
    for (ScoreDoc hit : search(parse(input), k, k).scoreDocs) {
      pairs.add(stored.document(hit.doc).get(ID) + ":" + hit.score);
    }
    return pairs.toString();
  }

  private static boolean isUnion(Query query) {
    if (query instanceof BooleanQuery bool) {
      for (BooleanClause clause : bool) {
        if (clause.occur() != Occur.SHOULD || !(clause.query() instanceof TermQuery)) return false;
      }
      return true;
    }
    return query instanceof TermQuery;
  }

  /** Parses words and quoted phrases, each with an optional + or -. */
  private static Query parse(String input) {
    BooleanQuery.Builder builder = new BooleanQuery.Builder();
    for (int at = 0; at < input.length(); at++) {
      char sign = input.charAt(at);
      if (sign == ' ') continue;
      Occur occur = sign == '+' ? Occur.MUST : sign == '-' ? Occur.MUST_NOT : Occur.SHOULD;
      if (occur != Occur.SHOULD) at++;
      boolean quoted = input.startsWith("\"", at);
      if (quoted) at++;
      int end = input.indexOf(quoted ? '"' : ' ', at);
      if (end < 0) end = input.length();
      String words = input.substring(at, end);
      builder.add(
          quoted ? new PhraseQuery(TEXT, words.split(" ")) : new TermQuery(new Term(TEXT, words)),
          occur);
      at = end;
    }
    BooleanQuery query = builder.build();
    boolean single = query.clauses().size() == 1 && !query.clauses().get(0).isProhibited();
    return single ? query.clauses().get(0).query() : query;
  }
}
