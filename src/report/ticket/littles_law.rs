//! Little's law worked through, so that the reader can check the verdict with a calculator.

use super::series::depth_heading;
use crate::diagnosis::job::JobAnalysis;
use crate::diagnosis::{Analysis, Diagnosis, Limit, SeriesAnalysis};
use crate::observe::{Flow, StepStats};
use crate::report::document::{Document, cell};
use crate::text::name_of;
use crate::units::{self, figure, millis};

const LAW: &str = "In any queue, the mean number waiting is the rate of requests times the mean time that each spends \
                   there.";
const TWO_TIMES: &str = "The kernel times every NFS request in two parts: its round trip, and its wait in the client \
                         before it was sent.";

/// Two counts agree within this share.
const CLOSE: f64 = 0.15;

pub fn write(document: &mut Document, analysis: &Analysis) {
    if let Some(series) = analysis.lead_series() {
        sweep(document, series);
    }
    if let Some(job) = &analysis.job {
        watched(document, job, &analysis.diagnosis);
    }
}

fn product(per_second: f64, ms: f64, count: f64) -> String {
    format!("{}/s × {} = {}", figure(per_second), millis(ms), figure(count))
}

fn flow_cells(flow: Flow) -> Option<[String; 3]> {
    let count = |ms, count| product(flow.requests_per_second, ms, count);
    Some([count(flow.rtt_ms()?, flow.on_wire), count(flow.queue_ms()?, flow.queued), figure(flow.in_flight())])
}

fn sweep(document: &mut Document, series: &SeriesAnalysis) {
    let (steps, is_direct, depth) = (series.landmarks(), series.pattern.is_direct(), depth_heading(series.pattern));
    if steps.iter().any(|step| step.flow().is_some()) {
        document.paragraph(format!("{LAW} {TWO_TIMES}"));
        let row = |step: &&StepStats| {
            let [on_wire, queued, both] = flow_cells(step.flow()?)?;
            let requests = cell((series.requests_per_read > 1.0).then(|| series.load_of(step)), units::whole);
            Some(vec![step.depth.to_string(), requests, on_wire, queued, both])
        };
        let headings = [&depth, ">Requests", ">Rate × round trip = on wire", ">Rate × client queue = queued", ">Sum"];
        document.table(&headings, steps.iter().filter_map(row));
        sum_against_load(series, &steps).filter(|_| is_direct).into_iter().for_each(|text| document.paragraph(text));
    } else if !steps.is_empty() {
        document.paragraph(LAW);
        let row = |step: &&StepStats| {
            Some(vec![step.depth.to_string(), product(step.iops, step.latency_ms?, step.reads_outstanding()?)])
        };
        document.table(&[&depth, ">Rate × mean time = in flight"], steps.iter().filter_map(row));
    }
    if let Some(sentences) =
        knee(&series.diagnosis).filter(|_| is_direct && series.diagnosis.limit != Limit::Inconclusive)
    {
        document.paragraph(sentences);
    }
}

/// How the sums in the table stand to the requests that the sweep kept in flight, and why.
fn sum_against_load(series: &SeriesAnalysis, steps: &[&StepStats]) -> Option<String> {
    let shares = || steps.iter().filter_map(|step| Some(step.flow()?.in_flight() / series.load_of(step)));
    let any = |test: fn(&StepStats) -> bool| steps.iter().any(|step| test(step));
    if shares().all(|share| (share - 1.0).abs() <= CLOSE) {
        return Some("Each sum is close to the number of requests that the sweep kept in flight.".into());
    }
    if any(|step| step.beside > 0.0) {
        return Some("The sums include the requests of a job that used the mount at the same time.".into());
    }
    let why = if any(|step| step.refusals.is_some_and(|count| count > 0)) {
        "a request that was refused waits uncounted before it is sent again"
    } else if any(|step| step.commit_ms.is_some()) {
        "it leaves out the writes that wait for a COMMIT, or for their last part"
    } else if series.requests_per_read > 1.0 {
        "each block waits for its last part"
    } else {
        "the kernel does not count the time that is spent outside NFS"
    };
    shares()
        .all(|share| share <= 1.0 + CLOSE)
        .then(|| format!("A sum can be less than the sweep's load, because {why}."))
}

fn knee(diagnosis: &Diagnosis) -> Option<String> {
    let (rate, ms, knee) = (diagnosis.peak_requests_per_second()?, diagnosis.unloaded_latency_ms?, diagnosis.knee?);
    let requests = rate * ms / 1000.0;
    // The law does not give the knee where the requests also wait for something else, such as a COMMIT.
    if (requests - knee.value).abs() > (CLOSE * knee.value).max(1.0) {
        return None;
    }
    let mut text = format!(
        "The peak rate times the unloaded latency gives the number of requests that the peak needs: {}. The curve has \
         its knee at {}. More requests than that add waiting, and little or no throughput.",
        product(rate, ms, requests),
        units::whole(knee.value),
    );
    let Some(ceiling) = diagnosis.ceiling.map(|ceiling| ceiling.value) else { return Some(text) };
    if diagnosis.limit.is_gate() {
        text += &format!(" The knee is there because the client cannot send more than {ceiling} requests.");
    } else if diagnosis.ceiling_is_past_the_knee() {
        text += &format!(" The client can send {ceiling} requests, which is more, so its slot table is not the cause.");
    }
    Some(text)
}

fn watched(document: &mut Document, job: &JobAnalysis, diagnosis: &Diagnosis) {
    let Some(cells) = job.traffic(diagnosis.operation).flow().and_then(flow_cells) else { return };
    document.paragraph(format!(
        "{LAW} {TWO_TIMES} These are the means for the job's {} requests, over the time in which it had any.",
        name_of(diagnosis.operation)
    ));
    let headings = [">Rate × round trip = on wire", ">Rate × client queue = queued", ">Sum"];
    document.table(&headings, [cells.into()]);
}
