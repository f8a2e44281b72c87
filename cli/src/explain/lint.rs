//! Points at what is wrong with an object's settings.

use lastcall_policy::{Config, Problem, console, model::Meta, pointer::step, problem::quoted};

use super::{fault::Fault, object::Object, workload::Workload};

/// Why admission would refuse a console.
pub fn console_conflicts(workload: &Workload<'_>, config: &Config) -> Vec<Fault> {
    let is_console = |meta: &Meta| config.duties.consoles && console::is_console(meta);
    let Some((at, job)) = (workload.job.as_ref()).filter(|(_, job)| is_console(&job.metadata))
    else {
        return Vec::new();
    };
    let fault = |conflict: String| {
        let field = step(conflict.split(' ').next().unwrap_or_default());
        let message = format!("this console would be refused: {conflict}");
        workload.object.fault(&format!("{at}/spec{field}"), message)
    };
    let conflicts = console::conflicts(job, true, &config.consoles);
    conflicts.into_iter().map(fault).collect()
}

/// Points at the label or annotation that a problem is about.
pub fn locate<'a>(
    problem: &Problem,
    object: &Object,
    metadata: impl Iterator<Item = (String, &'a Meta)>,
) -> Fault {
    let message = problem.to_string();
    let mut candidates = Vec::new();
    for (at, meta) in metadata {
        for (field, map) in [("labels", &meta.labels), ("annotations", &meta.annotations)] {
            for (key, value) in map.iter().filter(|(key, _)| problem.is_about(key)) {
                let is_quoted = message.contains(&quoted(value));
                candidates.push((is_quoted, format!("{at}/{field}{}", step(key))));
            }
        }
    }
    // Of equal candidates the last wins, as the innermost setting does.
    let best = candidates.into_iter().max_by_key(|(is_quoted, _)| *is_quoted);
    object.fault(&best.map(|(_, at)| at).unwrap_or_default(), message)
}
