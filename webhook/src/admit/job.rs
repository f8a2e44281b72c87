//! Job CREATE: the label, the plan and unset defaults. The template is immutable, so changing it
//! would make a second apply of the same manifest fail.

use lastcall_policy::{
    Config, LeftAlone, Plan, Settings, check, console, duration,
    job::{common_ttl, has_keeper},
    model::Job,
    undo::undo,
};

use super::Answer;

/// The answer for a new Job, given the settings of its CronJob, its namespace and the chart.
pub fn job(job: Job, inherited: &Settings, config: &Config) -> Answer {
    let leftovers = check::leftovers(&job.spec.template, console::is_console(&job.metadata));
    let mut answer = planned(job, inherited, config);
    answer.warnings.extend(leftovers.map(|problem| problem.to_string()));
    answer
}

fn planned(mut job: Job, inherited: &Settings, config: &Config) -> Answer {
    let settings = Settings::of_job(&job).over(inherited);
    undo(&mut job.spec.template.spec);
    let plan = Plan::in_job(&job.spec.template, Some(job.spec.restart_limit()), &settings, config);
    if matches!(plan.left_alone, Some(LeftAlone::OptedOut(_) | LeftAlone::LongRunning)) {
        return Answer::warning_of(&plan.problems);
    }
    let mut answer = match Answer::planned(&job.metadata, &plan, &suppressed_labels(&job)) {
        Ok(answer) => answer,
        Err(unchanged) => return unchanged,
    };

    if console::is_console(&job.metadata) {
        // The console registration gives it its own defaults.
        if config.duties.consoles {
            answer.effects.push("run this console at most once".to_owned());
            return answer;
        }
        let warning = "this console may run more than once: the chart's duties.consoles is off";
        answer.warnings.push(warning.to_owned());
    }
    let deadline = settings.job_timeout().filter(|_| config.duties.job_timeouts);
    let ttl = common_ttl(&settings, has_keeper(&job.metadata)).filter(|_| config.duties.job_ttl);
    for (field, own, default) in [
        ("activeDeadlineSeconds", job.spec.active_deadline_seconds, deadline),
        ("ttlSecondsAfterFinished", job.spec.ttl_seconds_after_finished, ttl),
    ] {
        if let (None, Some(seconds)) = (own, default.map(duration::seconds)) {
            answer.patch.set(format!("/spec/{field}"), seconds);
            answer.effects.push(format!("set {field} to {seconds}"));
        }
    }
    answer
}

/// Kubernetes gives an unlabelled Job its template's labels, generated ones included. Once it has
/// our label it gets none, so we add those that are known by now.
fn suppressed_labels(job: &Job) -> Vec<(&str, &str)> {
    let (meta, template) = (&job.metadata, &job.spec.template.metadata);
    if !meta.labels.is_empty() && meta.labels != template.labels {
        return Vec::new();
    }
    let mut labels: Vec<_> =
        template.labels.iter().map(|(k, v)| (k.as_str(), v.as_str())).collect();
    labels.retain(|(key, _)| *key != lastcall_policy::keys::MANAGED);
    if !job.spec.manual_selector && !meta.name.is_empty() {
        labels.extend(["job-name", "batch.kubernetes.io/job-name"].map(|key| (key, &*meta.name)));
    }
    labels
}
