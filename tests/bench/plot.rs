//! Draws the time to Complete from the saved figures of the part `jobs`.

use std::{fs, process::ExitCode};

use lastcall_tests::{Object, Value, cluster::repository};

use crate::{
    jobs::{TO_COMPLETE, Way},
    report,
};

const FILE: &str = "docs/time-to-complete.svg";
const LEFT: f64 = 170.0;
const WIDTH: f64 = 470.0;
const TOP: f64 = 56.0;
const ROW: f64 = 38.0;
const BOTTOM: f64 = TOP + Way::ALL.len() as f64 * ROW;
/// Mid-tones, which read on white and on black: an image cannot know the page's theme.
const GREY: &str = "#757d88";
const BLUE: &str = "#2f81f7";

pub fn draw() -> ExitCode {
    let Ok(saved) = fs::read_to_string(report::file("jobs")) else {
        eprintln!("there are no figures to draw; run `make bench PART=jobs` first");
        return ExitCode::from(2);
    };
    let saved: Value = serde_json::from_str(&saved).expect("the saved figures are JSON");
    let rows = Way::ALL.map(|way| saved.named("/rows", &format!("{TO_COMPLETE}, {}", way.name())));
    let slowest = rows.iter().flat_map(|row| samples(row)).fold(1.0, f64::max);
    let per_second = WIDTH / slowest.ceil();

    let (count, height) = (samples(rows[0]).count(), BOTTOM + 28.0);
    let title = "From the main container's exit to Job Complete";
    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" viewBox="0 0 700 {height}" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{GREY}">"#
        ),
        format!("<title>{title}</title>"),
        format!(r#"<text x="4" y="20" font-size="16" font-weight="bold">{title}</text>"#),
        format!(
            r#"<text x="4" y="40" font-size="13">Bars are medians of {count} Jobs; each dot is one Job. Shorter is better.</text>"#
        ),
    ];
    for second in 0..=slowest.ceil() as u32 {
        let (x, y) = (LEFT + f64::from(second) * per_second, BOTTOM + 18.0);
        svg.push(format!(
            r#"<path d="M{x:.1} {TOP}V{BOTTOM}" stroke="{GREY}" opacity="0.25"/><text x="{x:.1}" y="{y}" font-size="13" text-anchor="middle">{second} s</text>"#
        ));
    }
    for (n, (way, row)) in Way::ALL.into_iter().zip(rows).enumerate() {
        svg.push(bar(way, row, TOP + n as f64 * ROW, per_second));
    }
    svg.push("</svg>\n".to_owned());
    fs::write(repository().join(FILE), svg.join("\n")).expect("write the plot");
    println!("Wrote {FILE}");
    ExitCode::SUCCESS
}

fn samples(row: &Value) -> impl Iterator<Item = f64> {
    row.items("/samples").iter().filter_map(Value::as_f64)
}

fn bar(way: Way, row: &Value, top: f64, per_second: f64) -> String {
    let (colour, prefix) = if way.is_lastcalls() { (BLUE, "lastcall, ") } else { (GREY, "") };
    let median = row["value"].as_f64().expect("each way has a median");
    let (name, length) = (way.name(), median * per_second);
    let (before, inside) = (LEFT - 10.0, LEFT + length - 6.0);
    let dot =
        |seconds| format!(r#"<circle cx="{:.1}" cy="29" r="2"/>"#, LEFT + seconds * per_second);
    let dots: String = samples(row).map(dot).collect();
    format!(
        r#"<g transform="translate(0 {top})" fill="{colour}" text-anchor="end" font-weight="bold">
<text x="{before}" y="19">{prefix}{name}</text><rect x="{LEFT}" y="4" width="{length:.1}" height="20"/>
<text x="{inside:.1}" y="19" fill="white">{median:.1} s</text>
<g opacity="0.7">{dots}</g></g>"#
    )
}
