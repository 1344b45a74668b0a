use std::io::Write;

use serde_json::json;

use crate::shell::{BOOKS, Shell};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &str) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(text.as_bytes(), ruzstd::encoding::CompressionLevel::Fastest)
}

#[test]
fn compressed_files_are_read_whole_or_refused() {
    let (shell, (start, end)) = (Shell::with_index(BOOKS), BOOKS.split_at(70));
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec();
    for whole in [[gzip(start), gzip(end)].concat(), [skippable, zstd(start), zstd(end)].concat()] {
        shell.write("packed", &whole);
        assert_eq!(shell.convert(0, &["packed"]), shell.convert(0, &["in.jsonl"]));
        let mut changed = whole.clone();
        changed[whole.len() - 12] ^= 1;
        for damaged in [&whole[..whole.len() - 9], &changed] {
            shell.write("packed", damaged);
            assert!(shell.run(1, &["build", "new", "packed"]).err.contains("damaged or cut short"));
            assert!(!shell.path("new").exists());
        }
    }
    shell.write("in.TSV.GZ", gzip("id\tv\na\tb, c\n"));
    assert_eq!(shell.convert(0, &["in.TSV.GZ"]).0, json!([{"_id": "a", "id": "a", "v": "b, c"}]));
}

#[test]
fn a_bad_element_of_an_array_takes_no_other_with_it() {
    let shell = Shell::new();
    let long = "]}\\\"".repeat(100_000);
    let lines = [
        "[",
        r#"{"_id": 1,"#,
        &format!(r#" "v": "{long}"}},"#),
        r#"{"v": NaN}, 7,"#,
        r#"{"_id": 2},"#,
    ];
    shell.write("in.json", lines.join("\n"));
    let (documents, messages) = shell.convert(1, &["in.json"]);
    assert_eq!(documents, json!([{"_id": "1", "v": "]}\"".repeat(100_000)}, {"_id": "2"}]));
    let lines: Vec<_> = messages.lines().map(|line| line.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["1", "4", "4"], "{messages}");
    assert!(messages.contains("cut short"), "{messages}");
}

#[test]
fn trec_documents_are_found_by_their_content() {
    let shell = Shell::new();
    let text = "<DOC>\n<DOCNO> LA-1 </DOCNO><DOCID>9</DOCID>\n<HEADLINE><P>Storm</P></HEADLINE>\n\
        <TEXT>R&D &amp; a < b</TEXT>\n</DOC>\n<DOC>\n<TEXT>lost</TEXT>\n</DOC>\n\
        <DOC><DOCNO>cut</DOCNO>\n<doc><docno>2</docno>sea</doc>\n";
    shell.write("disk/la010189.gz", gzip(text));
    shell.write("disk/la.dtd", "<!ELEMENT>");
    let (documents, messages) = shell.convert(1, &["disk"]);
    let first =
        json!({"_id": "LA-1", "id": "LA-1", "title": "Storm", "text": "Storm\nR&D & a < b"});
    assert_eq!(documents, json!([first, {"_id": "2", "id": "2", "text": "sea"}]));
    for message in ["not read: 1 .dtd", ".gz:6: this <DOC> has no", ".gz:9: this <DOC> is never"] {
        assert!(messages.contains(message), "{messages}");
    }
}

#[test]
fn a_beir_folder_gives_only_its_corpus() {
    let shell = Shell::new();
    shell.write("beir/corpus.jsonl", r#"{"_id": "d", "text": "sea"}"#);
    shell.write("beir/queries.jsonl", r#"{"_id": "q", "text": "sea"}"#);
    shell.write("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq\td\t1\n");
    assert_eq!(shell.convert(0, &["beir"]).0, json!([{"_id": "d", "text": "sea"}]));
}
