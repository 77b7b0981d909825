#![no_main]

use gputopo::parse::gpu_metrics::gpu_metrics;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(metrics) = gpu_metrics(bytes) {
        // With no time between two samples, counters prove nothing.
        let throttle = &metrics.throttle;
        assert_eq!(throttle.reasons(Some(throttle)).is_none(), throttle.reasons(None).is_none());
        assert_eq!(gpu_metrics(&[bytes, &[0; 8]].concat()), Ok(metrics));
    }
});
