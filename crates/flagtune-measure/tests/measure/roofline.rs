//! The machine's peaks. How right they are is for a benchmark to say.

use flagtune_measure::Roofline;

#[test]
fn every_peak_is_one_that_a_processor_could_have() {
    let Roofline { one_core, all_cores, .. } = Roofline::measure().unwrap();
    assert_eq!(one_core.cores, 1);
    assert_eq!(all_cores.cores, std::thread::available_parallelism().unwrap().get());
    for peaks in [one_core, all_cores] {
        assert!(peaks.caches.is_sorted_by_key(|cache| cache.level));
        let bandwidths = peaks.caches.iter().map(|cache| cache.bandwidth);
        for rate in bandwidths.chain([peaks.flops, peaks.memory]) {
            assert!((1e7..2e12).contains(&(rate / peaks.cores as f64)), "{peaks:?}");
        }
    }
}
