//! The plan that `sweep --dry-run` prints.

use super::{Page, Style};
use crate::plan::preview::{Preview, SeriesPreview, TrialsPreview};
use crate::run::Workload;
use crate::text::{count, name_of, sentence};
use crate::units::{millis, rate, size};

pub fn render(preview: &Preview, style: Style) -> String {
    let mut page = Page::new(style);
    let writes = preview.series.iter().any(|series| !series.operation.is_read());
    let moved = if writes { "written" } else { "read" };
    page.heading(&format!("Dry run: the plan for {}. Nothing was {moved}.", preview.path));
    let data = match preview.files.zip(preview.data_bytes) {
        _ if writes => format!(
            "The sweep would write random data to new files in {}, and overwrite it many times. The files would hold {} \
             at most, and be gone when it ends.",
            preview.path,
            preview.scratch_bytes.map_or("4 GiB or a tenth of the free space".into(), size)
        ),
        Some((files, bytes)) => format!("{}, {} in all; read only.", count(files, "file"), size(bytes)),
        None => "Found once the export is mounted, privately and read-only.".into(),
    };
    page.labelled("Data", [data]);
    page.labelled("Series", preview.series.iter().map(series));
    let bounds = [
        preview.budget_seconds.map(|seconds| millis(seconds * 1000.0)),
        preview.max_bytes.map(|bytes| format!("{} {moved}", size(bytes))),
        preview.max_bytes_per_second.map(rate),
        Some(format!("{} of buffers", size(preview.buffer_cap_bytes))),
    ];
    page.labelled("At most", [sentence(&bounds.into_iter().flatten().collect::<Vec<_>>().join(", "))]);
    preview.trials.iter().for_each(|trials| add_trials(&mut page, trials));
    page.finish()
}

fn series(series: &SeriesPreview) -> String {
    let workload = Workload { operation: series.operation, pattern: series.pattern, block_bytes: series.block_bytes };
    let depths = series.depths.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let depths = if series.pattern.is_direct() {
        format!("depth {depths}")
    } else {
        format!("{}s {depths}", series.pattern.load_unit())
    };
    sentence(&match &series.obstacle {
        Some(obstacle) => format!("{workload}: skipped, since {obstacle}"),
        None if series.fixed || series.depths.len() == 1 => format!("{workload}: {depths}"),
        None => format!("{workload}: {depths}, until the answer is settled"),
    })
}

fn add_trials(page: &mut Page, trials: &TrialsPreview) {
    let unavailable = trials.unavailable.iter().map(|reason| sentence(&format!("unavailable: {reason}")));
    let first = trials.first.iter().map(|first| {
        let verdicts: Vec<String> = first.verdicts.iter().map(name_of).collect();
        format!(
            "If the verdict is {}, the first trial is a private mount with {}.",
            verdicts.join(" or "),
            first.settings
        )
    });
    page.labelled("Trials", unavailable.chain(first));
    let touched = match trials.host_wide_settings.join(", ") {
        none if none.is_empty() => "No host-wide setting would be touched.".into(),
        names => format!("{names}: changed only around a trial's mount call, and put back."),
    };
    page.labelled("Host", [touched]);
}
