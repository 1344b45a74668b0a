#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| drop(nostos_fuzz_harness::segment::run(input)));
