//! What labels add: OAAE's networks, schedule and losses, and the SVM.

use candle_core::{Device, Tensor, Var};
use gpnd_kernels::{Grid, Network, ops};
use gpnd_manifold::{Blueprint, Classifier, Domain, Result, Samples, Settings, Trainer, ole_loss};

const BLUEPRINT: Blueprint = Blueprint {
    classes: 3,
    deeper: true,
    ..Blueprint::new(Grid::vector(6), Domain::Real, 8, 4)
};

/// Three clouds on one line, so that their codes are not orthogonal by themselves.
fn clouds() -> Vec<([f32; 6], usize)> {
    (0..192)
        .map(|row| {
            (
                std::array::from_fn(|axis| {
                    1.0 + (row % 3) as f32 + ((row * row + axis * row) as f32).sin() / 10.0
                }),
                row % 3,
            )
        })
        .collect()
}

/// Codes of three classes that overlap.
fn overlapping() -> (Vec<f64>, Vec<usize>) {
    let classes: Vec<usize> = (0..90).map(|row| row % 3).collect();
    let point = |(row, &class): (usize, &usize)| {
        [
            ((row * row) as f64).sin() + class as f64,
            (3.0 * row as f64).cos() + f64::from(class == 1),
        ]
    };
    (
        classes.iter().enumerate().flat_map(point).collect(),
        classes,
    )
}

#[test]
fn the_linear_svm_matches_scikit_learn() -> Result<()> {
    let (codes, classes) = overlapping();
    let svm = Classifier::fit_svm(&codes, &classes, 3, 0.7)?;
    // LinearSVC(C=0.7, tol=1e-12, dual=False), its coefficients and then its intercepts.
    let expected = [
        [-0.795584, -0.416009, 0.447434],
        [-0.010286, 0.645835, -0.559735],
        [0.884294, -0.486298, -1.262867],
    ];
    assert!(
        svm.weights()
            .concat()
            .iter()
            .zip(expected.concat())
            .all(|(a, b)| (a - b).abs() < 1e-5),
        "{svm:?}"
    );
    assert_eq!(
        [[-1.0, 0.0], [1.0, 2.0], [3.0, 0.0]].map(|code| svm.classify(&code).0),
        [0, 1, 2]
    );
    assert!(
        Classifier::fit_svm(&codes[1..], &classes, 3, 0.7).is_err()
            && Classifier::fit_svm(&codes, &classes, 1, 0.7).is_err()
    );
    Ok(())
}

#[test]
fn the_rbf_svm_matches_scikit_learn() -> Result<()> {
    let (codes, classes) = overlapping();
    let svm = Classifier::fit_rbf_svm(&codes, &classes, 3, 0.7)?;
    // SVC(C=0.7, gamma=1 / X.var(0).sum(), tol=1e-9) for each class: the highest decision function.
    for (code, class, value) in [
        ([-1.0, 0.0], 0, 1.081609),
        ([1.0, 2.0], 1, 1.495162),
        ([3.0, 0.0], 2, 1.124968),
        ([1.2, 0.1], 2, -0.563354),
    ] {
        let found = svm.classify(&code);
        assert!(
            found.0 == class && (found.1 - value).abs() < 5e-3,
            "{found:?}"
        );
    }
    assert_eq!((svm.classes(), svm.latent()), (3, 2));
    for class_count in [1, 4] {
        assert!(Classifier::fit_rbf_svm(&codes, &classes, class_count, 0.7).is_err());
    }
    // Codes that are all alike have no variance to set the kernel's width from.
    assert!(
        Classifier::fit_rbf_svm(&[1.0; 180], &classes, 3, 0.7)?
            .classify(&[1.0; 2])
            .1
            .is_finite()
    );
    Ok(())
}

#[test]
fn ole_has_its_closed_form_value_and_gradient() -> Result<()> {
    // Parallel classes of norms 3 and 4 have the norm 5 together. Each class's subgradient is its
    // unit vector, and the whole matrix's is the matrix over 5.
    let codes = Var::new(&[[3f32, 0.0], [4.0, 0.0]], &Device::Cpu)?;
    let loss = ole_loss(&codes, &[0, 7])?;
    assert!((loss.to_scalar::<f32>()? - (3.0 + 4.0 - 5.0) / 2.0).abs() < 1e-6);
    let expected = Tensor::new(&[[0.2f32, 0.0], [0.1, 0.0]], &Device::Cpu)?;
    let error = (loss.backward()?.remove(&codes).unwrap() - expected)?;
    assert!(error.abs()?.max_all()?.to_scalar::<f32>()? < 1e-6);
    assert!(ole_loss(&codes, &[0]).is_err() && ole_loss(&codes, &[0, usize::MAX]).is_err());
    Ok(())
}

#[test]
fn ole_makes_the_classes_near_orthogonal_and_the_classifier_names_them() -> Result<()> {
    let clouds = clouds();
    let mut worst_cosines = Vec::new();
    for orthogonality in [0.0, 1.0] {
        let mut settings = Settings::plain(600);
        (
            settings.weights.orthogonality,
            settings.weights.classification,
        ) = (orthogonality, 0.1);
        let mut trainer = Trainer::new(&BLUEPRINT, settings, 0, &Device::Cpu)?;
        let data = trainer.load(&clouds)?;
        while trainer.advance(&data)?.is_some() {}
        let trained = trainer.finish(&data)?;
        let codes = trained
            .autoencoder
            .encoder()
            .infer(&clouds.gather(&[0, 1, 2], BLUEPRINT.input, &Device::Cpu)?)?
            .flatten_from(1)?
            .to_vec2::<f32>()?;
        for (class, code) in codes.iter().enumerate() {
            assert_eq!(
                trained
                    .classifier
                    .as_ref()
                    .unwrap()
                    .classify(&Vec::from_iter(code.iter().copied().map(f64::from)))
                    .0,
                class
            );
        }
        worst_cosines.push(
            (0..3)
                .map(|class| {
                    ops::angle(&codes[class], &codes[(class + 1) % 3])
                        .cos()
                        .abs()
                })
                .fold(0.0, f64::max),
        );
    }
    assert!(
        worst_cosines[0] > 0.5 && worst_cosines[1] < 0.15,
        "{worst_cosines:?}"
    );
    Ok(())
}

#[test]
fn oaae_has_five_layers_a_side_and_updates_them_every_fifth_iteration() -> Result<()> {
    let images = Blueprint {
        input: Grid {
            height: 32,
            width: 32,
            channels: 1,
        },
        ..BLUEPRINT
    };
    assert_eq!(
        [images.encoder()?, images.decoder()?].map(|network| network.layers().len()),
        [5, 5]
    );

    let (mut trainer, clouds) = (
        Trainer::new(&BLUEPRINT, Settings::oaae(6), 0, &Device::Cpu)?,
        clouds(),
    );
    let (data, autoencoder) = (trainer.load(&clouds)?, trainer.autoencoder().clone());
    let weights = |network: &Network| network.parameters().to_vec1::<f32>().unwrap();
    for iteration in 0..11 {
        let before = [autoencoder.encoder(), autoencoder.decoder()].map(weights);
        trainer.advance(&data)?;
        let after = [autoencoder.encoder(), autoencoder.decoder()].map(weights);
        assert_eq!(
            [before[0] != after[0], before[1] != after[1]],
            [iteration % 5 == 0; 2]
        );
    }
    Ok(())
}
