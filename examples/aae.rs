//! The papers' adversarial autoencoder in a training loop of your own, without gpnd-core: `Dx`, `Dz`
//! and OLE from gpnd-manifold, and synthetic inliers and outliers from gpnd-robust.

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::{AdamW, Linear, Optimizer, ParamsAdamW};
use gpnd_data::{Dataset, ImageSize, Preprocessing, TrainingSet};
use gpnd_manifold::{Discriminator, Manifold, Settings, ole_loss};
use gpnd_robust::{Likelihood, RobustPrior, RobustSettings, Synthesiser};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};
use rand_distr::StandardNormal;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SAMPLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/examples/data/fashion-mnist-sample.npz:x_test"
);
const KNOWN: [&str; 3] = ["bag", "sneaker", "trouser"];
const IMAGE: [usize; 3] = [28, 28, 1];
const PIXELS: usize = 28 * 28;
const LATENT: usize = 8;
const EPOCHS: usize = 80;
/// The robust prior needs a manifold to start from, so it joins for the last epochs.
const FIRST_ROBUST_EPOCH: usize = 60;
const LEARNING_RATE: f32 = 0.002;
const CPU: &Device = &Device::Cpu;

/// Two dense layers for the encoder, and two for the decoder.
struct Perceptrons(Vec<Linear>);

impl Perceptrons {
    /// Also returns the variables. Candle's own initialisers cannot be seeded.
    fn new(rng: &mut ChaCha8Rng) -> Result<(Self, Vec<Var>)> {
        let (mut layers, mut variables) = (Vec::new(), Vec::new());
        for (from, to) in [(PIXELS, 128), (128, LATENT), (LATENT, 128), (128, PIXELS)] {
            let weight = Var::from_tensor(&(gaussian(to, from, rng)? / (from as f64).sqrt())?)?;
            let bias = Var::zeros(to, DType::F32, CPU)?;
            layers.push(Linear::new(
                weight.as_tensor().clone(),
                Some(bias.as_tensor().clone()),
            ));
            variables.extend([weight, bias]);
        }
        Ok((Self(layers), variables))
    }
}

impl Manifold for Perceptrons {
    fn encode(&self, images: &Tensor) -> candle_core::Result<Tensor> {
        let hidden = images.flatten_from(1)?.apply(&self.0[0])?.relu()?;
        hidden.apply(&self.0[1])
    }

    fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
        let logits = codes.apply(&self.0[2])?.relu()?.apply(&self.0[3])?;
        candle_nn::ops::sigmoid(&logits)?.reshape(((), IMAGE[0], IMAGE[1], IMAGE[2]))
    }
}

fn main() -> Result<()> {
    let all = gpnd_data::open(SAMPLE)?;
    let (test, training): (Vec<_>, Vec<_>) = (0..all.len()).partition(|row| row % 4 == 0);
    let (training, test) = (
        all.select(&training)?.keep_classes(&KNOWN)?,
        all.select(&test)?,
    );
    let preprocessing = Preprocessing::fit(&training, ImageSize::Square(28))?;
    let images = load(&training, &preprocessing)?;
    let labels = training.labels().ok_or("no labels")?;
    let classes = Vec::from_iter((0..labels.len()).map(|row| labels.class_index(row)));

    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let networks = train(&images, &classes, &mut rng)?;

    let likelihood =
        Likelihood::fit_manifold(&networks, &images, None, &RobustSettings::paper(), &mut rng)?;
    let scores = score(&networks, &likelihood, &load(&test, &preprocessing)?)?;
    let is_known = test.labels().ok_or("no labels")?.is_in(&KNOWN)?;
    let is_novel = Vec::from_iter(is_known.iter().map(|known| !known));
    println!(
        "AUROC {:.3} on {} new pictures.",
        gpnd_metrics::auroc(&scores, &is_novel)?,
        scores.len()
    );
    Ok(())
}

fn train(images: &Tensor, classes: &[usize], rng: &mut ChaCha8Rng) -> Result<Perceptrons> {
    let (settings, robust) = (Settings::paper(), RobustSettings::paper());
    let (networks, variables) = Perceptrons::new(rng)?;
    let adam = ParamsAdamW {
        lr: LEARNING_RATE.into(),
        beta1: 0.5,
        weight_decay: 0.0,
        ..ParamsAdamW::default()
    };
    let mut optimiser = AdamW::new(variables, adam)?;
    let mut dz = Discriminator::for_codes(LATENT, &settings, CPU, rng)?;
    let mut dx = Discriminator::for_samples(&IMAGE, 8, &settings, CPU, rng)?;

    let mut order = Vec::from_iter(0..classes.len() as u32);
    for epoch in 0..EPOCHS {
        let mut prior = None;
        if epoch >= FIRST_ROBUST_EPOCH {
            let likelihood = Likelihood::fit_manifold(&networks, images, None, &robust, rng)?;
            prior = Some(RobustPrior(Synthesiser::new(&likelihood, &robust, CPU)?));
        }
        order.shuffle(rng);
        for rows in order.chunks_exact(60) {
            let batch = images.index_select(&Tensor::new(rows, CPU)?, 0)?;
            let classes = Vec::from_iter(rows.iter().map(|&row| classes[row as usize]));
            let codes = networks.encode(&batch)?;
            let generated = networks.decode(&gaussian(rows.len(), LATENT, rng)?)?;

            dx.update(&batch, &generated, LEARNING_RATE)?;
            dz.update(&gaussian(rows.len(), LATENT, rng)?, &codes, LEARNING_RATE)?;

            // As in OAAE, the squared error is summed over each image.
            let squared_error = (networks.decode(&codes)? - &batch)?.sqr()?.mean_all()?;
            let mut losses = vec![
                (squared_error * PIXELS as f64)?,
                dx.generator_loss(&generated)?,
                dz.generator_loss(&codes)?,
                ole_loss(&codes, &classes)?,
            ];
            if let Some(prior) = &prior {
                let synthetic = prior.0.synthesise_around(&networks, &batch, rng)?;
                losses.push(prior.loss(&networks, &synthetic)?);
            }
            optimiser.backward_step(&Tensor::stack(&losses, 0)?.sum_all()?)?;
        }
    }
    Ok(networks)
}

/// Each image's negative log density, which is higher for a more novel one.
fn score(networks: &Perceptrons, likelihood: &Likelihood, images: &Tensor) -> Result<Vec<f64>> {
    let codes = networks.encode(images)?;
    let residuals = (networks.decode(&codes)? - images)?.flatten_from(1)?;
    let radii = residuals.to_dtype(DType::F64)?.sqr()?.sum(1)?.sqrt()?;
    let codes = codes.to_dtype(DType::F64)?.to_vec2::<f64>()?;
    let pairs = codes.iter().zip(radii.to_vec1::<f64>()?);
    pairs
        .map(|(code, radius)| Ok(-likelihood.log_density(code, radius)?))
        .collect()
}

/// The pictures as `(N, 1, 28, 28)`, with pixels from 0 to 1.
fn load(pictures: &Dataset, preprocessing: &Preprocessing) -> Result<Tensor> {
    let set = TrainingSet::load(pictures, preprocessing)?;
    let mut pixels = vec![0.0; set.len() * PIXELS];
    for (index, image) in pixels.chunks_mut(PIXELS).enumerate() {
        set.copy(index, image);
    }
    Ok(Tensor::from_vec(
        pixels,
        (set.len(), IMAGE[0], IMAGE[1], IMAGE[2]),
        CPU,
    )?)
}

fn gaussian(rows: usize, columns: usize, rng: &mut ChaCha8Rng) -> Result<Tensor> {
    let values = (0..rows * columns).map(|_| rng.sample::<f32, _>(StandardNormal));
    Ok(Tensor::from_iter(values, CPU)?.reshape((rows, columns))?)
}
