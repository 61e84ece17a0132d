//! Each line of a file is read once, and no record is split, whatever the number of PEs.

use crate::mix;
use flate2::write::GzEncoder;
use pgas::remote::TextFile;
use pgas_runtime::sim::Sim;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

pub fn save(name: &str, bytes: &[u8]) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("remote-{name}"));
    std::fs::write(&path, bytes).unwrap();
    path
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A text as people and their tools save it, and whether that can be read in parallel.
pub fn variants(text: &str) -> Vec<(Vec<u8>, bool)> {
    let (marked, (front, back)) = (format!("\u{feff}{text}"), text.as_bytes().split_at(text.len() / 2));
    vec![
        (text.into(), true),
        (text.strip_suffix('\n').unwrap_or(text).into(), true),
        (marked.replace('\n', "\r\n").into(), true),
        (text.replace('\n', "\r").into(), true),
        ([gzip(front), gzip(back)].concat(), false),
        (marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), false),
        (gzip(&marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), false),
    ]
}

/// Each member's lines, or the first error. A record starts at a line that starts with `start`.
fn read(path: &Path, pes: usize, start: &str) -> std::io::Result<Vec<Vec<String>>> {
    let shares = Sim::new(pes, pes, 0).run(|world, _| {
        let file = TextFile::open(world, path)?;
        let (mut lines, mut mine) =
            (file.records(world, |lines| lines[0].starts_with(start.as_bytes()))?, Vec::new());
        while let Some(line) = lines.next_str()? {
            mine.push(line.to_owned());
        }
        Ok(mine)
    });
    shares.unwrap().into_iter().collect()
}

#[test]
fn the_shares_make_up_the_file_however_it_was_saved() {
    let line = |n: u64| match mix(n) % 8 {
        0 => format!(">{n} 🧬\n"),
        1 => "\n".to_owned(),
        len => "é>".repeat(len as usize * 30) + "\n",
    };
    let text = (0..600).map(line).collect::<String>() + "end\n";
    for ((bytes, is_shared), pes) in variants(&text).into_iter().zip([7, 2, 3, 5].iter().cycle()) {
        let path = save("variant", &bytes);
        for start in ["", ">", "nowhere"] {
            let shares = read(&path, *pes, start).unwrap();
            assert!(shares.concat().iter().eq(text.lines()));
            let is_even = |share: &Vec<String>| share.len() > 300 / pes && share[0].starts_with(start);
            assert_eq!(shares[1..].iter().all(is_even), is_shared && start != "nowhere");
        }
    }
}

#[test]
fn a_cut_may_fall_on_any_byte() {
    for text in ["", "\n", "a", "\u{feff}a\r\n\r\nbc\r\n", "a\n\n\nbcdefg\nh"] {
        for pes in [1, 2, text.len().max(1), 17] {
            let shares = read(&save("short", text.as_bytes()), pes, "").unwrap();
            assert!(
                shares.concat().iter().eq(text.trim_start_matches('\u{feff}').lines()),
                "{text:?} on {pes}"
            );
        }
    }
}

#[test]
fn errors_name_the_file_and_the_line() {
    let error = |bytes: &[u8]| read(&save("bad", bytes), 3, "").unwrap_err().to_string();
    assert!(error(b"one\ntwo\nthree\nfour\nf\xfcnf\n").contains("remote-bad:5: this line is not UTF-8"));
    assert!(error(b"\xfd7zXZ\0..").contains("remote-bad: it is compressed with xz"));
    assert!(error(b"BZh11AY&SY..").contains("remote-bad: it is compressed with bzip2"));
    assert!(error(b"a\0b\0").contains("it is not text"));
    assert!(error(&gzip(b"some text\n")[..20]).contains("remote-bad: this gzip file is cut short"));
    let missing =
        Sim::new(3, 3, 0).run(|world, _| TextFile::open(world, "no-such-file").unwrap_err()).unwrap();
    assert!(
        missing
            .iter()
            .all(|it| it.kind() == ErrorKind::NotFound && it.to_string().starts_with("no-such-file: "))
    );
}
