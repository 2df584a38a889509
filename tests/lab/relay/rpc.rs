//! As much of ONC RPC (RFC 5531) and NFS (RFC 1813, 7530, 8881) as it takes to sort calls and edit replies.

use std::io::{self, Read};

const LAST_FRAGMENT: u32 = 1 << 31;
const NFS_PROGRAM: u32 = 100_003;
const V3_READ: u32 = 6;
const V3_WRITE: u32 = 7;
const V3_COMMIT: u32 = 21;
const COMMIT: u32 = 5;
const PUTFH: u32 = 22;
const READ: u32 = 25;
const WRITE: u32 = 38;
const CREATE_SESSION: u32 = 43;
const SEQUENCE: u32 = 53;
const READ_PLUS: u32 = 68;
const UNSTABLE: u32 = 0;
/// NFS3ERR_JUKEBOX and NFS4ERR_DELAY share a number.
pub const TRY_LATER: u32 = 10_008;
/// So do NFS3ERR_DQUOT and NFS4ERR_DQUOT.
pub const OVER_QUOTA: u32 = 69;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Operation {
    Read,
    Write { stable: bool },
    Commit,
    Other,
}

impl Operation {
    pub fn moves_data(self) -> bool {
        matches!(self, Self::Read | Self::Write { .. })
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    pub version: u32,
    pub operation: Operation,
    pub bytes: u32,
    /// Where a CREATE_SESSION call has its `ca_maxresponsesize_cached`.
    session_cache_at: Option<usize>,
}

/// One RPC message as a single fragment, its four-byte marker included.
pub struct Record(Vec<u8>);

impl Record {
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut record = Self(vec![0; 4]);
        loop {
            let mut marker = [0; 4];
            from.read_exact(&mut marker)?;
            let marker = u32::from_be_bytes(marker);
            let length = (marker & !LAST_FRAGMENT) as usize;
            record.0.reserve_exact(length);
            if from.take(length as u64).read_to_end(&mut record.0)? < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if marker & LAST_FRAGMENT != 0 {
                record.mark();
                return Ok(record);
            }
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn xid(&self) -> Option<u32> {
        self.cursor(4).word()
    }

    /// On v4.1 the server's callbacks share the connection, so calls and replies flow both ways.
    pub fn is_reply(&self) -> bool {
        self.cursor(8).word() == Some(1)
    }

    /// Describes a call to the NFS program; `None` for anything else.
    pub fn call(&self) -> Option<Call> {
        let mut cursor = self.cursor(8);
        let [kind, _, program, version, procedure] = [(); 5].map(|()| cursor.word());
        if (kind?, program?) != (0, NFS_PROGRAM) {
            return None;
        }
        cursor.skip(4).opaque()?.skip(4).opaque()?;
        let other = Call { version: version?, operation: Operation::Other, bytes: 0, session_cache_at: None };
        let (operation, bytes) = match (other.version, procedure?) {
            (3, V3_READ) => (Operation::Read, cursor.opaque()?.skip(8).word()?),
            (3, V3_WRITE) => {
                let bytes = cursor.opaque()?.skip(8).word()?;
                (Operation::Write { stable: cursor.word()? != UNSTABLE }, bytes)
            }
            (3, V3_COMMIT) => (Operation::Commit, 0),
            (4, 1) => return compound(cursor, other),
            _ => return Some(other),
        };
        Some(Call { operation, bytes, ..other })
    }

    /// Makes a CREATE_SESSION call ask for at most `slots`.
    pub fn limit_session(&mut self, call: Call, slots: u32) -> Option<()> {
        let cache_at = call.session_cache_at?;
        // The kernel's server shares 64 KiB among a session's slots, so more than 30 need smaller ones.
        self.lower(cache_at, (65_536 / slots).saturating_sub(32))?;
        self.lower(cache_at + 8, slots)
    }

    /// Turns the reply to a read or a write into an error. A v4 reply keeps its SEQUENCE result.
    pub fn refuse(&mut self, call: Call, error: u32) -> Option<()> {
        let mut cursor = self.cursor(20);
        let status_at = cursor.opaque()?.skip(4).at;
        if call.version == 3 {
            let absent_attributes = if call.operation == Operation::Read { 1 } else { 2 };
            self.0.truncate(status_at);
            self.0.resize(status_at + 4 + 4 * absent_attributes, 0);
        } else {
            let count_at = cursor.skip(4).opaque()?.at;
            let mut results = 1;
            cursor.skip(4);
            loop {
                match (cursor.word()?, cursor.word()?) {
                    (SEQUENCE, 0) => cursor.skip(36),
                    (PUTFH, 0) => &mut cursor,
                    (READ | READ_PLUS | WRITE, 0) => break,
                    _ => return None,
                };
                results += 1;
            }
            let end = cursor.at;
            self.0.truncate(end);
            self.put(count_at, results);
            self.put(end - 4, error);
        }
        self.put(status_at, error);
        self.mark();
        Some(())
    }

    fn cursor(&self, at: usize) -> Cursor<'_> {
        Cursor { bytes: &self.0, at }
    }

    fn lower(&mut self, at: usize, most: u32) -> Option<()> {
        self.put(at, self.cursor(at).word()?.min(most));
        Some(())
    }

    fn put(&mut self, at: usize, word: u32) {
        self.0[at..at + 4].copy_from_slice(&word.to_be_bytes());
    }

    fn mark(&mut self) {
        self.put(0, LAST_FRAGMENT | (self.0.len() - 4) as u32);
    }
}

/// Sorts a v4 COMPOUND by its first operation after SEQUENCE and PUTFH.
fn compound(mut cursor: Cursor, other: Call) -> Option<Call> {
    let operations = cursor.opaque()?.skip(4).word()?;
    for _ in 0..operations {
        match cursor.word()? {
            SEQUENCE => cursor.skip(32),
            PUTFH => cursor.opaque()?,
            READ | READ_PLUS => {
                return Some(Call { operation: Operation::Read, bytes: cursor.skip(24).word()?, ..other });
            }
            WRITE => {
                let stable = cursor.skip(24).word()? != UNSTABLE;
                return Some(Call { operation: Operation::Write { stable }, bytes: cursor.word()?, ..other });
            }
            COMMIT => return Some(Call { operation: Operation::Commit, ..other }),
            CREATE_SESSION => return Some(Call { session_cache_at: Some(cursor.skip(28).at), ..other }),
            _ => break,
        };
    }
    Some(other)
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn word(&mut self) -> Option<u32> {
        let word = self.bytes.get(self.at..)?.first_chunk()?;
        self.at += 4;
        Some(u32::from_be_bytes(*word))
    }

    fn skip(&mut self, bytes: usize) -> &mut Self {
        self.at += bytes;
        self
    }

    fn opaque(&mut self) -> Option<&mut Self> {
        let length = self.word()? as usize;
        Some(self.skip(length.next_multiple_of(4)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads back a call that was sent in fragments of `size` bytes.
    fn call(version: u32, procedure: u32, arguments: &[u32], size: usize) -> (Operation, u32) {
        let header = [9, 0, 2, NFS_PROGRAM, version, procedure, 0, 0, 0, 0];
        let message: Vec<_> = header.iter().chain(arguments).flat_map(|word| word.to_be_bytes()).collect();
        let mut sent = Vec::new();
        for (index, fragment) in message.chunks(size).enumerate() {
            let last = if (index + 1) * size >= message.len() { LAST_FRAGMENT } else { 0 };
            sent.extend((last | fragment.len() as u32).to_be_bytes());
            sent.extend(fragment);
        }
        assert!(Record::read(&mut &sent[..sent.len() - 1]).is_err());
        let record = Record::read(&mut &sent[..]).unwrap();
        assert_eq!(record.bytes(), [&(LAST_FRAGMENT | message.len() as u32).to_be_bytes(), &message[..]].concat());
        record.call().map(|call| (call.operation, call.bytes)).unwrap()
    }

    #[test]
    fn a_record_of_several_fragments_reads_as_one() {
        for size in [1, 7, 40, 1000] {
            assert_eq!(call(3, V3_READ, &[4, 1, 0, 0, 4096], size), (Operation::Read, 4096));
        }
    }

    #[test]
    fn stable_writes_and_commits_are_told_apart() {
        let v4 = |operation: &[u32]| call(4, 1, &[&[0, 0, 2, PUTFH, 4, 1], operation].concat(), 1000);
        for (how, stable) in [(0, false), (1, true), (2, true)] {
            assert_eq!(call(3, V3_WRITE, &[4, 1, 0, 0, 8, how], 1000), (Operation::Write { stable }, 8));
            assert_eq!(v4(&[WRITE, 1, 1, 1, 1, 0, 0, how, 8]), (Operation::Write { stable }, 8));
        }
        assert_eq!(call(3, V3_COMMIT, &[4, 1, 0, 0, 8], 1000), (Operation::Commit, 0));
        assert_eq!(v4(&[COMMIT, 0, 0, 8]), (Operation::Commit, 0));
    }
}
