//! Prints figures beside their targets, and saves them as JSON.

use std::{fs, path::PathBuf, thread, time::Instant};

use lastcall_tests::{Value, cluster, json};

use crate::{process::stolen_seconds, samples::Samples};

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

/// The figures of one part.
pub struct Report {
    part: String,
    began: Instant,
    stolen_before: f64,
    rows: Vec<Value>,
}

/// Where a part's figures are saved.
pub fn file(part: &str) -> PathBuf {
    cluster::repository().join(format!("target/bench/{part}.json"))
}

impl Report {
    pub fn begin(part: &str) -> Self {
        println!("\n{part}");
        let (began, stolen_before) = (Instant::now(), stolen_seconds());
        Self { part: part.to_owned(), began, stolen_before, rows: Vec::new() }
    }

    /// A figure that has no target.
    pub fn figure(&mut self, name: &str, value: f64, unit: &str) {
        self.add(name, value, unit, "");
    }

    /// The median of `samples`, which is also returned.
    pub fn median(&mut self, name: &str, samples: &Samples, unit: &str) -> f64 {
        let [low, high] = [0.25, 0.75].map(|share| rounded(samples.quantile(share)));
        let remark = format!("median of {}, quartiles {low} and {high}", samples.0.len());
        self.add(name, samples.median(), unit, &remark)["samples"] = json!(samples.0);
        samples.median()
    }

    /// A figure that has a target.
    pub fn check(&mut self, name: &str, value: f64, unit: &str, target: Target) {
        let (is_met, target) = match target {
            Target::AtMost(limit) => (value <= limit, format!("≤ {limit}")),
            Target::AtLeast(limit) => (value >= limit, format!("≥ {limit}")),
        };
        let verdict = if is_met { "met" } else { "MISSED" };
        let row = self.add(name, value, unit, &format!("target {target}: {verdict}"));
        row["target"] = target.into();
        row["met"] = is_met.into();
    }

    fn add(&mut self, name: &str, value: f64, unit: &str, remark: &str) -> &mut Value {
        let line = format!("  {name:<62} {:>7} {unit:<4} {remark}", rounded(value));
        println!("{}", line.trim_end());
        self.rows.push_mut(json!({"name": name, "value": value, "unit": unit}))
    }

    /// Saves the figures, and says whether every target was met.
    pub fn finish(mut self) -> bool {
        let stolen = (stolen_seconds() - self.stolen_before) / self.began.elapsed().as_secs_f64();
        self.figure("share of one core that the hypervisor withheld", stolen * 100.0, "%");
        let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let document = json!({
            "part": self.part,
            "scale": crate::scale(),
            "seconds": self.began.elapsed().as_secs(),
            "cpu": cpus.lines().find_map(|line| line.strip_prefix("model name\t: ")),
            "cores": thread::available_parallelism().map(usize::from).ok(),
            "rows": self.rows,
        });
        let file = file(&self.part);
        fs::create_dir_all(file.with_file_name(""))
            .and_then(|()| fs::write(&file, format!("{document:#}\n")))
            .expect("save the figures");
        self.rows.iter().all(|row| row["met"] != false)
    }
}

/// To about three significant digits.
fn rounded(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 100.0 || size.fract() == 0.0 => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
