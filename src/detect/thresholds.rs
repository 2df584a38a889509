//! The threshold of every phenomenon, side by side, each with its reason. Shares run from 0 to 1.

use std::ops::RangeInclusive;

// Refusals.

/// Fewer refusals may be one file's delegation or recall.
pub const FEWEST_REFUSALS: u64 = 3;
/// Each refusal costs a pause as long as hundreds of requests, so this share of them slows any job.
pub const FREQUENT_REFUSALS: f64 = 0.01;

// The link.

/// Ethernet, IP, TCP and RPC headers on top of the data, at an MTU of 1500.
pub const FRAMING: f64 = 1.06;
/// A link is full from this share of its rate. Past the upper figure, the rate that it states is not its real one.
pub const FULL_LINK: RangeInclusive<f64> = 0.9..=1.12;

// Loss.

/// Fewer resent or misplaced segments are chance.
pub const FEWEST_SEGMENTS: f64 = 8.0;
/// A sound path loses less.
pub const RESENT_SHARE: f64 = 0.005;
/// A slow server draws up to this share of resends with nothing lost. It stands in where duplicates were not counted.
pub const NEEDLESS_RESENDS: f64 = 0.02;
/// Every segment that follows a lost one arrives out of order, so each loss counts many times.
pub const DISORDER_SHARE: f64 = 0.02;
/// With few segments in flight, TCP soon makes up for one. In the lab a loss of 3% cost a tenth, and 10% nearly half.
pub const SHALLOW_DISORDER_SHARE: f64 = 0.06;
/// With fewer misplaced segments for each reply, too few replies meet a loss to move their mean.
pub const DISORDER_PER_REPLY: f64 = 0.25;
/// What a connection that loss holds back carries, over what TCP's equation gives. Linux beats it on a short path.
pub const HELD_BY_LOSS: RangeInclusive<f64> = 0.3..=30.0;
/// Under a loss that costs throughput, one reply in a hundred takes at least this many times the usual one.
pub const DELAYED_BY_LOSS: f64 = 1.1;
/// The share of the time in requests that the client's TCP time-outs take, where they hold a job up. For about half of
/// the lost replies the server's timer runs out first, which leaves no trace here.
pub const TIMED_OUT_SHARE: RangeInclusive<f64> = 0.15..=1.0;
/// A server that closes its TCP window for this share of the time is pushing back, which also draws resends.
pub const PUSH_BACK_SHARE: f64 = 0.1;

// Connections, each beside the others of its mount.

/// With fewer replies on the usual connection, one slow request makes the difference.
pub const FEWEST_REPLIES: u64 = 100;
/// A connection is slow if a request takes this many times as long. An uneven spread over two links gives less.
pub const SLOW_CONNECTION: f64 = 2.5;
/// A slow connection holds at least this share of the usual number of requests. One that holds fewer is only little used.
pub const SLOW_QUEUE: f64 = 0.8;
/// A connection is stuck after this long without a reply, and this many round trips of the slowest kind of call.
pub const STUCK_SECONDS: f64 = 5.0;
pub const STUCK_ROUND_TRIPS: f64 = 10.0;
/// One that answered in the end may have had one slow call, unless it took this long.
pub const LONG_STUCK_SECONDS: f64 = 30.0;
/// In one capture, a stuck connection has been idle for this many seconds, and this many times as long as the others.
pub const IDLE_BESIDE_OTHERS: f64 = 10.0;

// The CPU.

/// A thread or a core with less to spare takes no more load.
pub const SATURATED: f64 = 0.9;
/// Cores look busy long before all are full, since each wake-up handles few replies.
pub const ALL_CORES_SATURATED: f64 = 0.94;
/// A round trip includes the client's receive work, so a node this busy cannot vouch for it.
pub const BUSY_NODE: f64 = 0.9;
/// A busy reading thread may only be taking smaller batches. It is full from the first share where finished reads wait
/// for it, and from the second where none does.
pub const READER_SATURATED: [f64; 2] = [0.7, 0.97];
/// The thread of a buffered stream copies the data itself, and sleeps briefly for each window of read-ahead.
pub const STREAM_SATURATED: f64 = 0.85;
/// A core that the load made no busier than this belongs to some other job.
pub const ADDED_BY_THE_LOAD: f64 = 0.15;
/// A thread that gets less than this share of the time that it asks for is not busy, but kept from running.
pub const STARVED: f64 = 0.4;
/// A quota binds once it is used up in this share of its periods, and stops the cgroup for this share of the time.
pub const QUOTA_PERIODS: f64 = 0.5;
pub const QUOTA_STOPS: f64 = 0.2;
/// A receiver is behind with a mean of this many replies in the socket, or this many bytes. Less is one burst's worth.
pub const UNREAD_REPLIES: f64 = 4.0;
pub const UNREAD_BYTES: f64 = 512.0 * 1024.0;
/// It must be behind at the first share of the looks where its workers' time is known, and else at the second.
pub const UNREAD_LOOKS: [f64; 2] = [0.5, 0.8];
/// From this many bytes a second on each connection, the one core that receives them may be the limit.
pub const FAST_CONNECTION: f64 = 1e9;

// Slots.

/// A queue counts once it holds this much of what is on the wire.
pub const QUEUED_SHARE: f64 = 0.25;
/// A backlog has only one cause, a full slot table, so a shorter one counts.
pub const BACKLOG_SHARE: f64 = 0.08;
/// The slots held, over those of a full table. Loose on the low side: a slot stands empty while the next request wakes.
pub const FULL_SLOTS: RangeInclusive<f64> = 0.6..=1.25;
/// The same for a session, which the server may also have made smaller since it was last full.
pub const NEARLY_FULL: f64 = 0.8;
/// How far a measured ceiling may lie from a figure that the kernel gives, and still be that figure.
pub const CEILING_AGREEMENT: f64 = 0.07;
/// A shorter wait in the client is the time to send a request.
pub const LONG_QUEUE_MS: f64 = 1.0;

// Slower replies: the round trip, over that of like requests at a lighter load.

/// Up to this, the load has not changed the round trip. A server that is full at 7 requests adds 14% at 8.
pub const UNCHANGED: f64 = 1.075;
/// Up to this, few of a job's requests queue beyond the client.
pub const UNLOADED: f64 = 1.25;
/// A trial borrows the lighter load from another mount, so it allows a little more.
pub const UNLOADED_IN_A_TRIAL: f64 = 1.3;
/// From this, requests queue beyond the client.
pub const LOADED: f64 = 1.5;
/// From this, most of those on the wire only wait there, and a full slot table is a symptom.
pub const OVERLOADED: f64 = 2.5;
/// From this, the server or the path has changed, whatever the load.
pub const CHANGED: f64 = 4.0;
/// So it has from this, against a baseline at no lighter a load: a whole run's mean wanders less than its best second.
pub const CHANGED_SINCE_THE_BASELINE: f64 = 2.0;
/// And against the mount's mean before a watch, from these times and milliseconds. Its data may then have been in the
/// server's memory, and a disk's seek takes 10 ms.
pub const CHANGED_SINCE_MOUNTING: (f64, f64) = (10.0, 20.0);
/// A reply is not prompt from this, whatever the load: a round trip across an ocean and a disk's seek take less.
pub const SLOW_REPLY_MS: f64 = 250.0;

// Pauses. Their shortest length is in `observe::pauses`.

/// With this share of a job's time in pauses, the mount did not answer promptly.
pub const PAUSED_SHARE: f64 = 0.1;
/// Nor did it where this share of the samples fall in shorter silences. One slow request in a hundred gives half as many.
pub const SILENT_SHARE: f64 = 0.2;

// Stable storage.

/// With fewer writes for each COMMIT, it is the job that asks for stable storage so often.
pub const WRITES_PER_COMMIT: f64 = 8.5;
/// A COMMIT that takes this many times as long as a WRITE waits for the server's disks.
pub const SLOW_COMMIT: f64 = 2.5;
/// A COMMIT that takes this long is slow even for a job that asks for one after each write: a disk seeks in 10 ms.
pub const SLOW_COMMIT_MS: f64 = 20.0;
/// A change is slow from either pair: its milliseconds, and how many times as long as a call that changes nothing.
pub const SLOW_CHANGES: [(f64, f64); 2] = [(20.0, 100.0), (200.0, 20.0)];
/// Up to this many requests in flight, their wait is seldom a wait for each other.
pub const FEW_IN_FLIGHT: f64 = 8.5;
/// A mean of fewer calls may be one call's bad luck.
pub const FEWEST_TO_COMPARE: u64 = 3;
/// 10 MB/s. The time that a request's data could take on so slow a path is not held against the server.
pub const SLOWEST_PATH_BYTES_PER_MS: f64 = 10_000.0;

// State recovery.

/// A server's restart makes a few such calls for each open file, and then they stop.
pub const FEWEST_RECOVERY_CALLS: f64 = 100.0;
/// An idle mount renews its lease once in several seconds at most.
pub const RECOVERY_PER_SECOND: f64 = 1.0;
/// A sound mount spends a few percent of its calls on state, where it uses locks.
pub const RECOVERY_SHARE: f64 = 0.25;

// Time-outs.

/// Replies spread widely around their mean, so many miss a time-out that is under this many times the mean.
pub const TIMEO_MARGIN: f64 = 4.0;
/// Each resend follows a time-out or a reconnect, so this share of them slows any job.
pub const RESENT_REQUESTS: f64 = 0.01;

// Writeback.

/// The part of the limit on dirty data that is in flight. The kernel slows a writer from about half of it.
pub const DIRTY_IN_FLIGHT: RangeInclusive<f64> = 0.25..=1.1;
/// A save of fewer times the limit is mostly sent by its fsync.
pub const DIRTY_TURNS: f64 = 2.0;
/// A writer that sleeps in `write` for this share of a save is being held back by the kernel.
pub const WRITER_HELD: f64 = 0.4;

// Read-ahead, in windows that are in flight.

/// With less, a job's stream waits for its reader. One stream has at most two, so more are several streams.
pub const ONE_STREAM: RangeInclusive<f64> = 0.3..=2.5;
/// The sweep's stream never pauses, and its large reads reach further.
pub const SWEPT_STREAM: RangeInclusive<f64> = 0.4..=3.0;
/// Requests under this share of a full one come from random reads, and not from read-ahead.
pub const FULL_REQUEST_SHARE: f64 = 0.4;
/// Bytes fetched for each byte read. A stream stays near 1. Far above this lie mapped files, whose reads are not counted.
pub const OVERFETCH: RangeInclusive<f64> = 2.5..=25.0;
/// A stream runs up to two windows ahead of its reader, so less waste than this may yet be read.
pub const WASTED_WINDOWS: u64 = 4;

// Other traffic, and none.

/// More than this share of other traffic moves the figures by more than their noise.
pub const FOREIGN_SHARE: f64 = 0.05;
/// With more than this share, other mounts explain a queue.
pub const CROWDED_SHARE: f64 = 0.2;
/// With more than this share, the server's load is theirs.
pub const MOSTLY_FOREIGN: f64 = 0.5;
/// Starting any program, or a passing `df`, makes a few calls.
pub const FEWEST_CALLS: u64 = 10;
/// A monitor makes up to this many calls, and this many more a second, in no more than this share of the time.
pub const STRAY_CALLS: f64 = 50.0;
pub const STRAY_CALLS_PER_SECOND: f64 = 5.0;
pub const STRAY_SHARE: f64 = 0.02;
/// A job that read this many times what the server sent says nothing about the mount.
pub const CACHED_RATIO: u64 = 20;
