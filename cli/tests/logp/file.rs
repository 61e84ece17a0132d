//! Reading and writing models, and looking up in them.

use crate::{SHM, TCP, assert_within};
use pgas::logp::{Estimate, Model, Row};
use proptest::prelude::*;

fn tcp_text() -> String {
    std::fs::read_to_string(TCP).unwrap()
}

fn error_of(text: &str) -> String {
    text.parse::<Model>().unwrap_err().to_string()
}

fn of_gaps(gaps: &[(usize, f64)]) -> Model {
    Model::new("", 1.0, gaps.iter().map(|&(bytes, gap)| Row { bytes, gap, ..Row::default() }).collect())
        .unwrap()
}

#[test]
fn a_file_in_the_layout_of_logp_mpi_loads_in_the_order_of_its_header() {
    let (shm, tcp) = (Model::load(SHM).unwrap(), Model::load(TCP).unwrap());
    assert_eq!((shm.description(), shm.latency(), shm.rows().len()), ("logp_test.Send.Recv", 1e-7, 6));
    assert_eq!((tcp.latency(), tcp.rows().len()), (2e-6, 10));
    let last = Row {
        timestamp: 1_700_000_000,
        bytes: 1 << 20,
        send_overhead: Estimate { mean: 0.0001905, min: 0.0001502, half_width: 0.0000603 },
        receive_overhead: Estimate { mean: 0.0001804, min: 0.0001601, half_width: 0.0000406 },
        gap: 0.0002097,
    };
    assert_eq!(tcp.rows().last(), Some(&last));
}

#[test]
fn a_file_as_people_save_it_is_the_same_model() {
    let text = tcp_text();
    let variants = [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        format!("\u{feff}{text}"),
        text.replace(' ', "\t"),
        format!("\n{}", text.replace('\n', " \n\n  ")),
        format!("# measured at night\n{}", text.replace('\n', "\n# Latency was fine\n")),
        text.replace("0.0000050\n", "5e-6 # odd\n"),
        text.trim_end().to_owned(),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(variant.parse::<Model>(), text.parse(), "variant {index}");
    }
    let described: Model = text.replace("logp_test.Send.Recv", "rack #3,  at  noon ").parse().unwrap();
    assert_eq!(described.description(), "rack #3,  at  noon");
}

#[test]
fn a_single_row_holds_for_every_size() {
    let model: Model = tcp_text().lines().take(4).collect::<Vec<_>>().join("\n").parse().unwrap();
    assert_eq!([0, 1, usize::MAX].map(|bytes| model.gap(bytes)), [4.7e-6; 3]);
    assert_eq!(model.to_loggp().gap_per_byte, 0.0);
}

#[test]
fn damage_is_reported_with_its_line_and_cause() {
    let text = tcp_text();
    let cases = [
        (text.replacen("0.0000046", "NaN", 1), "line 5: os is NaN"),
        (text.replacen("0.0000046", "inf", 1), "line 5: os is inf s"),
        (text.replacen("0.0000013", "-0.0000013", 1), "line 5: os_cnfint is negative"),
        (text.replacen("0.0000046", "0,0000046", 1), "line 5: os is \"0,0000046\", which is not a number"),
        (text.replacen("= 0.0000020", "= -1", 1), "line 2: the latency is negative"),
        (text.replacen("       8 ", "       3 ", 1), "line 8: the sizes are out of order: 3 follows 4"),
        (text.replacen("       8 ", "       4 ", 1), "line 8: the sizes are out of order: 4 follows 4"),
        (text.replacen("       8 ", "      -8 ", 1), "line 8: the size is \"-8\""),
        (text.replacen("0.0000049\n", "0.0000049 1\n", 1), "line 5: a row has 9 numbers"),
        (text.replacen("# Latency", "# Delay", 1), "line 4: a LogP file needs the line \"# Latency"),
        (
            text.replacen("# time", "\x1b[1m# time", 1),
            r#"line 3: a row has 9 numbers with spaces between them, and this has 1: "\u{1b}[1m""#,
        ),
        (text.repeat(2), "line 14: this header line is there twice"),
        (text.replacen("logp_test", "\x1b[2J", 1), "line 1: the description holds the control character"),
        (String::new(), "line 1: the file is cut short"),
    ];
    for (damaged, expected) in cases {
        assert!(error_of(&damaged).starts_with(expected), "{} is not {expected}", error_of(&damaged));
    }
}

#[test]
fn a_file_that_is_cut_anywhere_but_between_rows_is_refused() {
    let text: String = tcp_text().split_inclusive('\n').take(6).collect();
    for end in 0..text.len() {
        let (start, rest) = text.split_at(end);
        let lines = start.lines().count().max(1);
        match start.parse::<Model>() {
            Ok(model) => {
                assert!(start.ends_with('\n') || rest.starts_with('\n'), "{start}");
                assert_eq!(model.rows(), &Model::load(TCP).unwrap().rows()[..lines - 3]);
            }
            Err(error) => assert!(error.to_string().starts_with(&format!("line {lines}: ")), "{error}"),
        }
    }
    assert!(error_of(&text[..text.len() - 3]).contains("cut short"));
    assert!(error_of(&text[..text.len() - 35]).contains("cut short"));
}

#[test]
fn past_its_limits_a_file_is_refused() {
    let with_rows = |count: usize| {
        let rows: String = (0..count).map(|bytes| format!("0 {bytes} 0 0 0 0 0 0 0\n")).collect();
        format!("# LogP network performance data:\n# Latency = 0\n{rows}")
    };
    assert_eq!(with_rows(1024).parse::<Model>().unwrap().rows().len(), 1024);
    assert_eq!(error_of(&with_rows(1025)), "line 1027: there are more than 1024 sizes");
    assert!(Model::load("/dev/zero").unwrap_err().to_string().contains("at most 1 MiB"));
}

#[test]
fn look_ups_interpolate_and_extend_the_last_line() {
    let model = of_gaps(&[(10, 1.0), (20, 3.0), (40, 4.0)]);
    assert_eq!(
        [0, 10, 15, 20, 30, 40, 80].map(|bytes| model.gap(bytes)),
        [1.0, 1.0, 2.0, 3.0, 3.5, 4.0, 6.0]
    );
    assert_eq!((model.message_time(15), model.round_trip(15)), (3.0, 5.0));
    assert_eq!(of_gaps(&[(10, 3.0), (20, 2.0)]).gap(1000), 2.0);
}

#[test]
fn loggp_follows_from_one_byte_and_from_the_largest_size() {
    let loggp = Model::load(TCP).unwrap().to_loggp();
    assert_within(1e-9, loggp.latency, (2.0 + 4.9 - 4.6 - 2.6) * 1e-6, "L");
    assert_within(1e-9, loggp.overhead, 3.6e-6, "o");
    assert_within(1e-9, loggp.gap, 4.9e-6, "g");
    assert_within(1e-9, loggp.gap_per_byte, 209.7e-6 / 1048576.0, "G");
}

fn any_model() -> impl Strategy<Value = Model> {
    let time = || {
        let any_bits = (0..86_400f64.to_bits()).prop_map(f64::from_bits);
        prop_oneof![(0..10_000_000u32).prop_map(|tenths| f64::from(tenths) / 1e10), any_bits, 0.0..1.0]
    };
    let estimate = move || {
        (time(), time(), time()).prop_map(|(mean, min, half_width)| Estimate { mean, min, half_width })
    };
    let rows =
        prop::collection::btree_map(any::<usize>(), (any::<u64>(), estimate(), estimate(), time()), 1..12);
    ("[\\PC\t#=]{0,40}", time(), rows).prop_map(|(description, latency, rows)| {
        let row = |(bytes, (timestamp, send_overhead, receive_overhead, gap))| Row {
            timestamp,
            bytes,
            send_overhead,
            receive_overhead,
            gap,
        };
        Model::new(&description, latency, rows.into_iter().map(row).collect()).unwrap()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn saving_and_loading_loses_nothing(model in any_model()) {
        let path = format!("{}/round-trip-{}.logp", env!("CARGO_TARGET_TMPDIR"), std::process::id());
        model.save(&path).unwrap();
        let loaded = Model::load(&path);
        std::fs::remove_file(path).unwrap();
        prop_assert_eq!(loaded, Ok(model));
    }
}
