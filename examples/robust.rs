//! Robust GPND beside GPNDI under a gradient attack.

mod support;

use gpnd_core::metrics::auroc;
use gpnd_core::robust::{Attack, Norm};
use gpnd_core::{Config, Detector, Method};
use rand::{SeedableRng, rngs::ChaCha8Rng};

fn main() -> support::Result<()> {
    let (sneakers, [_, test]) = (support::sneakers()?, support::wardrobe(&["sneaker"])?);
    let (is_novel, attack) = (
        support::is_novel(&test, &["sneaker"])?,
        Attack::on_pixels(Norm::Two, 1.0),
    );
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for method in [Method::Gpndi, Method::Robust] {
        let detector = Detector::fit(
            &sneakers,
            &Config {
                method,
                ..Config::default()
            },
        )?;
        let clean = detector.preprocess(&test)?;
        let attacked = attack.run(&clean, &is_novel, |batch| detector.differentiate(batch))?;
        for (name, batch) in [
            ("clean", &clean),
            ("noisy", &attack.noise(&clean, &mut rng)?),
            ("attacked", &attacked),
        ] {
            let scores = detector.differentiate(batch)?.value.to_vec1::<f32>()?;
            println!(
                "{method}, {name}: AUROC {:.3}",
                auroc(
                    &Vec::from_iter(scores.into_iter().map(f64::from)),
                    &is_novel
                )?
            );
        }
    }
    Ok(())
}
