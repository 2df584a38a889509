//! Facts from a sweep or a watched job.

use super::fact::{Fact, flag, list, number, text};
use crate::advice::guard::LEAST_CAP;
use crate::advice::subject::Subject;
use crate::diagnosis::{Diagnosis, Limit, SeriesAnalysis};
use crate::run::Pattern;
use crate::text::{name_of, shell_word};

pub const FACTS: &[Fact] = &[
    text("command", "`'sweep'`, `'watch'`, or `'inspect'` where nothing was measured", |s| {
        Some(s.run().map_or("inspect".into(), |run| name_of(run.kind)))
    }),
    text("limit", "The verdict, such as `'rpc_slots'`", |s| Some(name_of(s.diagnosis()?.limit))),
    text("cause", "What lies behind it, such as `'server_grant'`", |s| s.diagnosis()?.cause.map(name_of)),
    list("also", "Other limits that are close behind", |s| Some(s.diagnosis()?.also.iter().map(name_of).collect())),
    text("confidence", "`'low'`, `'medium'` or `'high'`", |s| Some(name_of(s.diagnosis()?.confidence))),
    text("operation", "`'read'`, `'write'` or `'metadata'`", |s| Some(name_of(s.diagnosis()?.operation))),
    flag("throttled", "Whether the server pushed back in any series", |s| Some(s.is_throttled())),
    number("ceiling", "The most requests that a slot table in the client let through", |s| {
        Some(s.diagnosis()?.ceiling?.value.into())
    }),
    number("knee", "Requests at which throughput stops rising", |s| Some(s.diagnosis()?.knee?.value)),
    number("collapse", "Requests at which throughput falls, or the server refuses", |s| {
        Some(s.diagnosis()?.collapse?.value)
    }),
    number("sufficient_depth", "The fewest requests that reach 95% of the plateau", |s| {
        s.diagnosis()?.sufficient_depth
    }),
    number("safe_depth", "The sufficient depth, held under the collapse", |s| s.safe_depth()),
    number("cap_depth", "The safe depth, raised to the least cap where the server copes with that", |s| {
        let least = s.under_collapse().unwrap_or(0.0).min(LEAST_CAP.into());
        Some(s.safe_depth()?.max(least))
    }),
    number("peak_rate", "Peak throughput, in bytes a second", |s| s.diagnosis()?.peak_bytes_per_second),
    number("slow_rate", "That peak in the slow moments of a server whose speed changed during a sweep", |s| {
        Some(s.diagnosis()?.unsteady?.low_bytes_per_second)
    }),
    number("fast_rate", "The same in its fast moments", |s| Some(s.diagnosis()?.unsteady?.high_bytes_per_second)),
    text("buffered_limit", "The verdict on one buffered stream", |s| Some(name_of(buffered(s)?.diagnosis.limit))),
    text("save_limit", "The verdict on buffered writes that end in fsync", |s| Some(name_of(save(s)?.limit))),
    text("save_summary", "That verdict in words, with its first evidence", |s| {
        Some(format!("{} {}", save(s)?.summary, save(s)?.evidence.first()?))
    }),
    number("buffered_share", "One buffered stream's throughput over the direct peak", buffered_share),
    number("gated_block", "The block size of another series, where a slot table in the client limited that one", |s| {
        let gated = |series: &&SeriesAnalysis| series.pattern.is_direct() && series.diagnosis.limit.is_gate();
        let found = s.analysis()?.series.iter().find(gated).filter(|_| s.limit().is_some_and(|limit| !limit.is_gate()));
        Some(found?.block_bytes as f64)
    }),
    number("data_bytes", "The size of the files that a sweep read, or of its scratch space", |s| {
        let target = &s.run()?.target;
        Some(target.scratch.as_ref().map_or(target.data_bytes(), |scratch| scratch.bytes) as f64)
            .filter(|bytes| *bytes > 0.0)
    }),
    text(
        "scratch_leftovers",
        "The scratch files that a write sweep found from an earlier one, as words for a shell",
        |s| {
            let files = s.run()?.target.scratch.as_ref()?.leftovers.iter();
            files.map(|file| shell_word(&file.path)).reduce(|words, word| format!("{words} {word}"))
        },
    ),
    number("trials", "Trials that ran undisturbed; 0 without `--trial`", |s| {
        s.analysis().map(|_| s.trials().count() as f64)
    }),
    number("trial_rate", "Bytes a second of the trial that was chosen", |s| Some(s.choice()?.bytes_per_second)),
    number("trial_nconnect", "Its `nconnect`, if it changed that", |s| s.choice()?.settings.nconnect.map(f64::from)),
    number("trial_slots", "Its RPC slots, likewise", |s| s.choice()?.settings.rpc_slots.map(f64::from)),
    number("trial_session_slots", "Its session slots", |s| s.choice()?.settings.session_slots.map(f64::from)),
    number("trial_rsize", "Its `rsize`", |s| Some(s.choice()?.settings.rsize_bytes? as f64)),
    number("trial_wsize", "Its `wsize`", |s| Some(s.choice()?.settings.wsize_bytes? as f64)),
    number("trial_read_ahead_kb", "Its read-ahead", |s| Some(s.choice()?.settings.read_ahead_kb? as f64)),
];

fn buffered<'a>(subject: &Subject<'a>) -> Option<&'a SeriesAnalysis> {
    let mut series = subject.analysis()?.series.iter();
    series.find(|series| {
        series.pattern == Pattern::Buffered
            && series.operation.is_read()
            && series.diagnosis.limit != Limit::Inconclusive
    })
}

fn save<'a>(subject: &Subject<'a>) -> Option<&'a Diagnosis> {
    Some(&subject.analysis()?.series.iter().find(|series| series.workload().is_save())?.diagnosis)
}

fn buffered_share(subject: &Subject) -> Option<f64> {
    let direct = subject.analysis()?.lead_series().filter(|lead| lead.pattern.is_direct())?;
    let one_stream = buffered(subject)?.steps.iter().find(|step| step.depth == 1)?;
    Some(one_stream.bytes_per_second / direct.diagnosis.peak_bytes_per_second?)
}
