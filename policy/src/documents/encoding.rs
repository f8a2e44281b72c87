//! Turns a file's bytes into text.

use std::borrow::Cow;

use super::{MAX_BYTES, Unreadable};

/// UTF-8, or the UTF-16 that Windows PowerShell's `>` writes, with or without a byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Unreadable> {
    if bytes.len() > MAX_BYTES {
        let cause = format!("is larger than the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Unreadable { line: None, cause });
    }
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes)?.into(),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(str::from_utf8(bytes).map_err(|error| Unreadable {
            line: Some(1 + count_lines(&bytes[..error.valid_up_to()])),
            cause: "is not UTF-8 or UTF-16 text".to_owned(),
        })?),
    };
    // Files that were joined with `cat` have a mark at the start of each part.
    if text.contains('\u{FEFF}') {
        return Ok(text.trim_start_matches('\u{FEFF}').replace("\n\u{FEFF}", "\n").into());
    }
    Ok(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Unreadable> {
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    let broken = || Unreadable { line: None, cause: "is broken UTF-16 text".to_owned() };
    text.ok().filter(|_| rest.is_empty()).ok_or_else(broken)
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    bytes.iter().map(|byte| u64::from(*byte == b'\n')).sum()
}
