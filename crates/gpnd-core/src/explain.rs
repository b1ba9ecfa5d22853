//! Where a sample departs from normal.

use gpnd_calibrate::Assessment;
use gpnd_data::Shape;
use gpnd_photo::{PhotoScore, Region, ScoreMap};
use serde::Serialize;

/// A sample beside what the model expected. Images are rows of pixels, channels last, in `[0, 1]`,
/// at [`input_shape`](crate::Detector::input_shape). Vectors are standardised: [reasons](crate::Detector::reasons) have their own units.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The preprocessed sample.
    pub sample: Vec<f32>,
    /// Its latent code, or a backbone's features of the whole image. It is empty with neighbours.
    pub code: Vec<f32>,
    /// Its projection onto the manifold of normal samples. It is empty with a backbone.
    pub reconstruction: Vec<f32>,
    /// For each pixel, how unusual its surroundings are. The scale is the same for the whole model:
    /// nine normal images in ten stay below 1 everywhere. It is empty with whole-image features alone.
    pub heat: Vec<f32>,
    /// The defects of a novel image, worst first, in its own pixels: where the heat is above 1, and
    /// above half of its nearest peak. One that is novel only as a whole may have none.
    pub regions: Vec<Region>,
    /// Whether it is novel only for its layout: a piece is missing, extra or misplaced, or belongs to
    /// another variant. The heat does not show that.
    pub has_wrong_layout: bool,
    /// The rows and columns of those pixels, for an image.
    pub source_size: Option<[usize; 2]>,
    /// The named terms whose sum is the score.
    pub terms: Vec<(&'static str, f64)>,
    /// The angle in radians between its code and that of its projection, which is OAAE's own score.
    /// There is none without networks.
    pub angle: Option<f64>,
}

impl Explanation {
    /// The box of the whole image, if it [has a wrong layout](Self::has_wrong_layout). Its score is the highest heat.
    pub fn layout_region(&self) -> Option<Region> {
        let size = self.source_size.filter(|_| self.has_wrong_layout)?;
        Some(Region::whole(
            size,
            self.heat.iter().copied().fold(0.0, f32::max),
        ))
    }

    /// For a `sample` of the `shape`. An image above the `threshold` gets its regions, in its `source_size`.
    pub(crate) fn new(
        sample: Vec<f32>,
        shape: Shape,
        source_size: Option<[usize; 2]>,
        assessment: Assessment,
        threshold: f64,
    ) -> crate::Result<Self> {
        let Assessment {
            score,
            code,
            reconstruction,
            heat,
            terms,
            angle,
            ..
        } = assessment;
        let is_novel = score > threshold;
        let decides =
            |&(name, term): &(_, f64)| name == PhotoScore::LAYOUT && score - term <= threshold;
        let has_wrong_layout = is_novel && terms.iter().any(decides);
        let mut regions = Vec::new();
        if let Shape::Image { height, width, .. } = shape
            && is_novel
            && !heat.is_empty()
        {
            let heat = ScoreMap::new(heat.clone(), height, width)?;
            regions = heat.regions(1.0, source_size.unwrap_or(heat.size()));
        }
        Ok(Self {
            sample,
            code,
            reconstruction,
            heat,
            regions,
            has_wrong_layout,
            source_size,
            terms,
            angle,
        })
    }
}
