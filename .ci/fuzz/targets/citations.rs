#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| dalsegno::fuzzing::citations(text));
