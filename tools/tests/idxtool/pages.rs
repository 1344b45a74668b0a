use serde_json::{Value, json};

use crate::shell::Shell;

#[track_caller]
fn page(name: &str, text: &str) -> Value {
    let shell = Shell::new();
    shell.write(name, text);
    let mut page = shell.convert(0, &[name]).0[0].take();
    let members = page.as_object_mut().unwrap();
    assert_eq!(
        [members.remove("_id"), members.remove("path")],
        [Some(json!(name)), Some(json!(name))]
    );
    page
}

#[test]
fn html_gives_what_a_reader_sees() {
    let html = r##"<!DOCTYPE html><title>Tides &amp;
        moons</title><meta name=description content="On tides"><style>p { color: red }</style>
        <script>if (a < b) document.write("</p>code")</script>
        <header>Site<h1>Tides<a class="headerlink" href="#">¶</a></h1></header>
        <nav><ul><li>Home</ul></nav><div role=navigation><div>Up</div>Next</div><!-- note -->
        <P>Hi<B>gh</B> water<br>caf&eacute;<p hidden>secret<p>Low <img alt="chart">
        <table><tr><td>a<td>b</table><article><h2>Neap <em>tide</em></h3><footer>Ann</footer></article>
        <footer>Legal</footer>"##;
    let expected = json!({
        "title": "Tides & moons",
        "description": "On tides",
        "headings": ["Tides", "Neap tide"],
        "body": "Tides\nHigh water\ncafé\nLow\nchart\na\nb\nNeap tide\nAnn",
    });
    assert_eq!(page("a.HTM", html), expected);
    let with_main = page("a.html", "<div>Menu</div><main><script src=x />Text</main>Adverts");
    assert_eq!(with_main, json!({"title": "a.html", "body": "Text"}));
}

#[test]
fn markdown_and_front_matter_become_fields() {
    let body = "# The *sea*\nSee [charts](http://x/y) and `Vec<u8>`.\n\n<script>x</script>\n";
    let expected = json!({
        "title": "1984", "zip": "00123", "tags": ["a", "b"], "draft": false, "page_path": "/x",
        "by": {"age": 4.5}, "headings": ["The sea"], "body": "The sea\nSee charts and Vec<u8>.",
    });
    let yaml = "---\ntitle: 1984\nzip: 00123\ntags: [a, b]\ndraft: false\npath: /x\nby:\n  age: 4.5\nnone:\n---\n";
    let toml = "+++\ntitle = '1984'\nzip = '00123'\ntags = ['a', 'b']\ndraft = false\npath = '/x'\nby.age = 4.5\n+++\n";
    for text in [[yaml, body].concat(), [toml, body].concat()] {
        assert_eq!(page("a.md", &text), expected);
        assert_eq!(page("a.md", &format!("\u{feff}{}", text.replace('\n', "\r\n"))), expected);
    }
    assert_eq!(page("a.md", body)["title"], "The sea");
    assert_eq!(page("a.md", "---\nProse\n\n---\nMore")["body"], "Prose\nMore");
    assert_eq!(
        page("a.txt", "\n===\nLog\r\n<b>"),
        json!({"title": "Log", "body": "===\nLog\n<b>"})
    );
}

#[test]
fn a_folder_loads_its_good_files_and_accounts_for_the_rest() {
    let shell = Shell::new();
    for name in
        ["a.md", "sub/b.txt", ".git/c.md", "node_modules/d.md", "old/e.md", "f.png", "g.json"]
    {
        shell.write(&format!("site/{name}"), "sea");
    }
    shell.write("secret.txt", "sea");
    std::os::unix::fs::symlink("../secret.txt", shell.path("site/link.txt")).unwrap();
    shell.write("site/latin.txt", b"sea\ncaf\xe9");
    shell.write("site/matter.md", "---\ntitle: a\nb: c: d\n---\nsea");
    let aliases: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    shell.write("site/aliases.md", format!("---\nk0: &a0 x\n{aliases}---\nsea"));
    shell.write("site/table.csv", "id,v,v\n1,sea,sea\n");
    let printed = shell.run(1, &["build", "index", "site/", "--exclude", "old"]);
    assert_eq!(shell.ids("index", "-absent"), "a.md sub/b.txt");
    assert!(printed.out.ends_with("4 bad lines\n"), "{}", printed.out);
    for message in
        ["1 .json, 1 .png, 1 links", "--encoding", "on line 3", "aliases stand", "two columns"]
    {
        assert!(printed.err.contains(message), "{}", printed.err);
    }
    shell.write("other/a.md", "sky");
    shell.run(0, &["build", "two", "./other", "site/sub"]);
    assert_eq!(shell.ids("two", "-absent"), "other/a.md site/sub/b.txt");
}

#[test]
fn sync_writes_what_changed_and_removes_only_what_is_gone() {
    let shell = Shell::new();
    for name in ["same", "changed", "gone", "broken"] {
        shell.write(&format!("site/{name}.md"), "sea");
    }
    shell.write("extra.jsonl", r#"{"id": "record", "text": "sea"}"#);
    shell.run(0, &["build", "index", "site"]);
    shell.run(0, &["add", "index", "extra.jsonl"]);
    shell.write("site/changed.md", "sky");
    shell.write("site/new.md", "sky");
    shell.write("site/broken.md", b"\xe9");
    std::fs::remove_file(shell.path("site/gone.md")).unwrap();
    let out = shell.run(1, &["add", "index", "site", "--sync"]).out;
    assert!(
        out.starts_with("added 1 document, replaced 1 document and removed 1 document"),
        "{out}"
    );
    assert!(out.ends_with("1 document unchanged, 1 bad line\n"), "{out}");
    assert_eq!(shell.ids("index", "sky"), "changed.md new.md");
    assert_eq!(shell.ids("index", "-sky"), "broken.md record same.md");

    shell.write("wrong/other.md", "land");
    assert!(shell.run(1, &["add", "index", "wrong", "--sync"]).err.contains("not removed"));
    assert_eq!(shell.ids("index", "sky"), "changed.md new.md");
}

#[test]
fn sync_mirrors_a_table() {
    let shell = Shell::with_index("{\"id\":\"a\",\"v\":\"sea\"}\n{\"id\":\"b\",\"v\":\"sea\"}\n");
    shell.write("in.csv", "id,v\na,sea\nb,sea,too\n");
    shell.run(1, &["add", "books", "in.csv", "--sync"]);
    assert_eq!(shell.ids("books", "sea"), "a b");
    shell.write("in.csv", "id,v\na,sea\n");
    assert!(
        shell.run(0, &["add", "books", "in.csv", "--sync"]).out.contains("1 document unchanged")
    );
    assert_eq!(shell.ids("books", "sea"), "a");
}
