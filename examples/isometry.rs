//! How near to an isometry the `paper` decoder is, and whether the Jacobian-free score then ranks
//! as the classic one does. It fits five models, and prints a row of Markdown for each.
//!
//! ```text
//! cargo run --release --example isometry -- FOLDER
//! ```
//!
//! FOLDER has MNIST's four files. The eights are normal.

use gpnd_core::candle::Device;
use gpnd_core::data::{self, Dataset, ImageSize, Labels, Preprocessing, TrainingSet};
use gpnd_core::kernels::Grid;
use gpnd_core::manifold::{
    Blueprint, Domain, JacobianOf, ManifoldModel, ScoreForm, ScoreSettings, Settings, Trainer,
};
use gpnd_core::metrics::auroc;
use rand::{SeedableRng, rngs::ChaCha8Rng};
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Images = Vec<[f32; GRID.size()]>;

const GRID: Grid = Grid {
    height: 32,
    width: 32,
    channels: 1,
};
const NORMAL: &str = "8";

struct Task {
    training: Images,
    held_out: Images,
    test: Images,
    is_novel: Vec<bool>,
}

fn main() -> Result<()> {
    let folder = std::env::args().nth(1).ok_or("usage: isometry FOLDER")?;
    let task = Task::open(Path::new(&folder))?;
    println!(
        "| Weight | `Dz` and `Dx` | Stretch | Spread | Agreement, along | Agreement, whole | AUROC, free | AUROC, classic |"
    );
    println!("{}|", "|---".repeat(8));
    for (weight, is_adversarial) in [
        (0.01, true),
        (0.3, true),
        (0.0, false),
        (0.1, false),
        (0.3, false),
    ] {
        let mut settings = Settings::paper();
        settings.weights.isometry = weight;
        if !is_adversarial {
            (
                settings.weights.latent_adversary,
                settings.weights.sample_adversary,
            ) = (0.0, 0.0);
        }
        let cells = task.figures(settings)?.map(|figure| format!("{figure:.3}"));
        let state = if is_adversarial { "On" } else { "Off" };
        println!("| {weight} | {state} | {} |", cells.join(" | "));
    }
    Ok(())
}

impl Task {
    fn open(folder: &Path) -> Result<Self> {
        let open = |part: &str| {
            let labels = Labels::open(folder.join(format!("{part}-labels-idx1-ubyte.gz")))?;
            data::open(folder.join(format!("{part}-images-idx3-ubyte.gz")))?.with_labels(labels)
        };
        let (normal, test) = (open("train")?.keep_classes(&[NORMAL])?, open("t10k")?);
        let is_normal = test.labels().ok_or("no labels")?.is_in(&[NORMAL])?;
        let mut training = images(&normal)?;
        training.truncate(4200);
        Ok(Self {
            held_out: training.split_off(training.len() * 9 / 10),
            training,
            test: images(&test)?,
            is_novel: is_normal.iter().map(|is| !is).collect(),
        })
    }

    /// Trains once, and gives the same networks both scores.
    fn figures(&self, settings: Settings) -> Result<[f64; 6]> {
        let blueprint = Blueprint::new(GRID, Domain::Unit, 16, 16);
        let mut trainer = Trainer::new(&blueprint, settings, 0, &Device::Cpu)?;
        let data = trainer.load(&self.training)?;
        while trainer.advance(&data)?.is_some() {}
        let (trained, mut rng) = (trainer.finish(&data)?, ChaCha8Rng::seed_from_u64(0));
        let stretch = trained.autoencoder.stretch(&self.held_out, &mut rng)?;

        let mut fit = |jacobian| {
            let settings = ScoreSettings {
                form: ScoreForm::Paper,
                jacobian,
                residual_dimension: Some(20),
                ..ScoreSettings::default()
            };
            ManifoldModel::fit(
                trained.clone().into(),
                settings,
                &self.training,
                &self.held_out,
                &mut rng,
            )
        };
        let [free_along, free] = self.scores(&fit(None)?)?;
        let [classic_along, classic] = self.scores(&fit(Some(JacobianOf::Decoder))?)?;
        Ok([
            stretch.mean,
            stretch.spread,
            rank_correlation(&free_along, &classic_along),
            rank_correlation(&free, &classic),
            auroc(&free, &self.is_novel)?,
            auroc(&classic, &self.is_novel)?,
        ])
    }

    /// The part of each test image's score along the manifold, and the whole score.
    fn scores(&self, model: &ManifoldModel) -> Result<[Vec<f64>; 2]> {
        let wanted = model.scorer().wanted();
        let load = |index: usize, image: &mut [f32]| {
            image.copy_from_slice(&self.test[index]);
            Ok::<_, std::convert::Infallible>(())
        };
        let both = model
            .measurer()
            .measure(wanted, self.test.len(), load, |it| {
                (it.log_volume - it.log_density, model.scorer().score(&it))
            })?;
        let (along, whole) = both.into_iter().flatten().unzip();
        Ok([along, whole])
    }
}

fn images(samples: &Dataset) -> Result<Images> {
    let preprocessing = Preprocessing::fit(samples, ImageSize::Square(GRID.width))?;
    let loaded = TrainingSet::load(samples, &preprocessing)?;
    let mut images = vec![[0.0; GRID.size()]; loaded.len()];
    for (index, image) in images.iter_mut().enumerate() {
        loaded.copy(index, image);
    }
    Ok(images)
}

/// Spearman's, for values without ties.
fn rank_correlation(a: &[f64], b: &[f64]) -> f64 {
    let ranks = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        Vec::from_iter(
            values
                .iter()
                .map(|value| sorted.partition_point(|it| it < value) as f64),
        )
    };
    let squares: f64 = ranks(a)
        .iter()
        .zip(ranks(b))
        .map(|(a, b)| (a - b).powi(2))
        .sum();
    let count = a.len() as f64;
    1.0 - 6.0 * squares / (count * (count * count - 1.0))
}
