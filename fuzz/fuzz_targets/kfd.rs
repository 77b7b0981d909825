#![no_main]

use gputopo::parse::KfdProperties;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(properties) = text.parse::<KfdProperties>() {
        let again: KfdProperties = properties.to_string().parse().unwrap();
        assert!(again.iter().eq(properties.iter()) && again.fault().is_none());
    }
});
