#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    nostos_fuzz_harness::cluster::run(input);
});
