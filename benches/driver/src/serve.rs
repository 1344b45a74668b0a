//! The race's line protocol.

use std::io::{self, BufRead, Write};

use nostos_engine::disk::{BudgetedDisk, Disk};
use nostos_engine::{Query, SearchOptions, Snapshot, Total};

use crate::Result;

/// The disk that `nostosd --io IO --memory BYTES` has.
pub fn budgeted(io: &str, bytes: &str) -> Result<BudgetedDisk> {
    Ok(BudgetedDisk::new(io.parse()?, bytes.parse()?)?)
}

/// Answers each line of standard input with one line, until the input ends.
pub fn serve(disk: &dyn Disk, folder: &str) -> Result<()> {
    let snapshot = Snapshot::open_on(disk, folder.as_ref())?;
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    let (mut line, mut reply) = (String::new(), Vec::new());
    while input.read_line(&mut line)? > 0 {
        let request = line.trim_end_matches('\n');
        let (command, text) = request.split_once('\t').unwrap_or((request, ""));
        answer(&snapshot, command, text, &mut reply)?;
        reply.push(b'\n');
        output.write_all(&reply)?;
        line.clear();
        reply.clear();
    }
    Ok(())
}

/// Replies with the count if the command has one, with `id:score` pairs for `IDS_10`, or else 1.
fn answer(snapshot: &Snapshot, command: &str, text: &str, reply: &mut Vec<u8>) -> Result<()> {
    let options = match command {
        "COUNT" => SearchOptions::top(0).counted(),
        "TOP_10" | "IDS_10" => SearchOptions::top(10),
        "TOP_100" => SearchOptions::top(100),
        "TOP_1000" => SearchOptions::top(1000),
        "TOP_10_COUNT" => SearchOptions::top(10).counted(),
        "TOP_100_COUNT" => SearchOptions::top(100).counted(),
        _ => return Ok(reply.write_all(b"UNSUPPORTED")?),
    };
    let answer = snapshot.search(&Query::search_box(snapshot.mapping(), text), &options)?;
    if let Some(Total::Exactly(count)) = answer.total {
        write!(reply, "{count}")?;
    } else if command == "IDS_10" {
        for (place, hit) in answer.hits.iter().enumerate() {
            let space = if place == 0 { "" } else { " " };
            write!(reply, "{space}{}:{}", snapshot.id(hit.doc)?, hit.score)?;
        }
    } else {
        reply.push(b'1');
    }
    Ok(())
}
