use super::*;

fn iso(millis: Option<i64>) -> String {
    millis.map_or("none".into(), |millis| DateFormat::standard().write(millis, &Zone::default()))
}

#[test]
fn formats_read_what_they_describe() {
    let standard = DateFormat::standard().as_str();
    for (format, text, expected) in [
        (standard, "2024", "2024-01-01T00:00:00.000Z"),
        (standard, "2024-02-29T13:05:09.123456+02:00", "2024-02-29T11:05:09.123Z"),
        (standard, "1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500Z"),
        (standard, "86400000", "1970-01-02T00:00:00.000Z"),
        (standard, "2023-02-29", "none"),
        (standard, "2024-2-9", "none"),
        (standard, "2024-02-09 10:00", "none"),
        ("date_optional_time", "2024-2-9", "2024-02-09T00:00:00.000Z"),
        ("epoch_second", "1.001", "1970-01-01T00:00:01.001Z"),
        ("basic_date||dd/MMM/yy h:mm a", "03/Mar/21 12:30 AM", "2021-03-03T00:30:00.000Z"),
    ] {
        let format = DateFormat::parse(format).unwrap();
        assert_eq!(iso(format.read(text, &Zone::default(), false)), expected, "{text}");
    }
    assert_eq!(["", "yyyy[", "yyyy-ww", "unknown"].map(DateFormat::parse), [const { None }; 4]);
}

#[test]
fn date_math_follows_the_calendar_of_its_zone() {
    let zone = Zone::parse("Europe/Berlin").unwrap();
    for (text, round_up, expected) in [
        ("now+1h", false, "1970-01-01T01:00:00.000Z"),
        ("2024-01-31||+1M/d", false, "2024-02-28T23:00:00.000Z"),
        ("2024-03-31T12:00||/d", true, "2024-03-31T21:59:59.999Z"),
        ("2024-03-31||/w", false, "2024-03-24T23:00:00.000Z"),
        ("2024-07-01", true, "2024-07-01T21:59:59.999Z"),
        ("now+1é", false, "none"),
        ("now+99999999999y", false, "none"),
    ] {
        assert_eq!(iso(DateFormat::standard().evaluate(text, 0, &zone, round_up)), expected);
    }
}

#[test]
fn intervals_tile_time_across_changes_of_the_clocks() {
    use CalendarUnit::{Day, Hour, Quarter};
    let calendar = [Hour, Day, Quarter].map(Interval::Calendar);
    let fixed = [40, 90, 1440].map(|minutes| Interval::Fixed(minutes * 60_000));
    for name in ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "-03:30"] {
        let zone = Zone::parse(name).unwrap();
        for interval in calendar.into_iter().chain(fixed) {
            let mut start = interval.floor(1_483_228_800_000, &zone).unwrap();
            while start < 1_514_764_800_000 {
                let next = interval.next(start, &zone).unwrap();
                let floors = [start, next - 1].map(|millis| interval.floor(millis, &zone));
                assert_eq!(floors, [Some(start); 2], "{interval:?} in {name}");
                start = next;
            }
        }
    }
}
