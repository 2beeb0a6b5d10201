//! From the bytes of a file or a reply to text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// The detector is slow, and learns nothing from more than this after the first byte that is not ASCII.
const SAMPLE_BYTES: usize = 64 << 10;

/// `charset` is the name that came with the bytes, if one did. A byte-order mark overrules it.
pub fn decode<'a>(bytes: &'a [u8], charset: Option<&str>) -> Cow<'a, str> {
    let named = charset.and_then(|name| Encoding::for_label(name.as_bytes()));
    // The detector says the same of any valid UTF-8, but only after it has tried every other encoding.
    let encoding = named.or_else(|| str::from_utf8(bytes).is_ok().then_some(UTF_8)).unwrap_or_else(|| {
        let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES)];
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(sample, sample.len() == bytes.len());
        detector.guess(None, Utf8Detection::Allow)
    });
    encoding.decode(bytes).0
}

/// Any bytes decode to something, but no text has a NUL before its end.
pub fn is_binary(text: &str) -> bool {
    text.trim_end_matches('\0').contains('\0')
}
