use serde_json::json;

use crate::shell::{BOOKS, Shell};

#[test]
fn topics_of_every_form_are_plain_text() {
    let shell = Shell::with_index(BOOKS);
    let forms = [
        "{\"_id\": 51, \"text\": \"-squid \\\"white\"}\n{\"_id\": \"52\", \"text\": \"way\"}\n",
        "\u{feff}qid\tquery\r\n51\t-squid \"white\r\n\r\n52\tway",
        "Note\tText\tID\nsea\t-squid \"white\t51\nsea\tway\t52\n",
        "<top>\n<num> Number: 051\n<title> Topic: -squid\n\"white\n<desc> sea\n</top>\n<top><num>52</num><title>way</title></top>",
    ];
    let lines = |topic, query| {
        let hits = (1..).zip(shell.hits("books", query));
        hits.map(move |(rank, hit)| {
            format!("{topic} Q0 {} {rank} {} nostos\n", hit["_id"].as_str().unwrap(), hit["_score"])
        })
    };
    let expected: String = lines(51, "squid white").chain(lines(52, "way")).collect();
    assert_eq!(expected.lines().count(), 3);
    for form in forms {
        shell.write("topics", form);
        assert_eq!(shell.run(0, &["run", "books", "topics"]).out, expected);
    }
    assert!(shell.run(1, &["run", "books", "topics", "--field", "txet"]).err.contains("are text"));
    shell.write("topics", "1\tsea\n1\tsky\n");
    assert!(shell.run(1, &["run", "books", "topics"]).err.contains("line 2: an earlier topic"));
}

#[test]
fn k1_and_b_give_the_run_of_an_index_built_with_them() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut words = |most: usize| -> String {
        let len = rng.usize(1..most);
        (0..len).map(|_| format!("w{} ", rng.u32(..60).min(rng.u32(..60)))).collect()
    };
    let lines = (0..6000).map(|n| format!("{}\n", json!({"id": n, "text": words(4 + n % 90)})));
    let shell = Shell::with_index(lines.collect::<String>());
    shell.write("topics", (0..60).map(|n| format!("{n}\t{}\n", words(5))).collect::<String>());
    let run = |index, flags: &[&str]| {
        shell.run(0, &[&["run", index, "topics", "-k", "5"], flags].concat()).out
    };
    for (k1, b) in [("0.9", "0.4"), ("0", "0.5"), ("8", "1"), ("2", "0")] {
        let similarity = json!({"default": {"type": "BM25", "k1": k1, "b": b}});
        shell.write("mapping.json", json!({"settings": {"similarity": similarity}}).to_string());
        shell.run(0, &["build", k1, "in.jsonl", "--mapping", "mapping.json"]);
        assert_eq!(run("books", &["--k1", k1, "--b", b]), run(k1, &[]), "{k1} {b}");
        assert_ne!(run("books", &[]), run(k1, &[]));
    }
    assert!(shell.run(1, &["run", "books", "topics", "--b", "2"]).err.contains("from 0 to 1"));
}

/// The values are those of ir_measures. Query 1 ranks c, x, a: the tie goes to the greater id.
#[test]
fn eval_scores_as_trec_eval_does() {
    let shell = Shell::new();
    shell
        .write("run", "1 Q0 a 1 2.0 t\n1 Q0 x 2 2.0 t\n1 Q0 c 3 5 t\n2 Q0 a 1 1 t\n9 Q0 a 1 1 t\n");
    let trec = "1 0 a 2\n1 0 b 1\n1 0 c -1\n2 0 a 1\n3 0 a 1\n";
    let beir =
        format!("query-id\tcorpus-id\tscore\r\n{}", trec.replace(" 0 ", "\t").replace(' ', "\t"));
    let sheet = "Score,Doc Id,Query Id,Note\n2,a,1,x\n1,b,1,\n1,a,2,\n,,,\n1,\"a\",3,\n";
    for qrels in [trec, &beir, sheet] {
        shell.write("qrels", qrels);
        let printed = shell.run(0, &["eval", "run", "qrels"]);
        assert_eq!(
            printed.out,
            "nDCG@10\t0.4600\nMAP\t0.3889\nMRR\t0.4444\nP@10\t0.0667\nR@100\t0.5000\n"
        );
        assert!(printed.err.contains("score 0: 1\n") && printed.err.contains("left out: 1\n"));
    }
    let each = shell.run(0, &["eval", "run", "qrels", "-q", "-m", "rr@2"]).out;
    assert_eq!(each, "1\tMRR@2\t0.0000\n2\tMRR@2\t1.0000\n3\tMRR@2\t0.0000\nall\tMRR@2\t0.3333\n");
    shell.write("run", "1 Q0 a 1 2 t\n1 Q0 a 2 1 t\n");
    assert!(shell.run(1, &["eval", "run", "qrels"]).err.contains("run: line 2: query 1 lists"));
    assert!(shell.run(1, &["eval", "qrels", "run"]).err.contains("columns are"));
}
