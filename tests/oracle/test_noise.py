from kernelvet.oracle.perturbations import _NOISE_PERIOD, noise


def test_the_repeats_of_a_large_noise_do_not_add_up():
    repeats = noise(3, (64, _NOISE_PERIOD))
    assert repeats.shape == (64, _NOISE_PERIOD)
    assert ((abs(repeats) >= 0.5) & (abs(repeats) <= 1.5)).all()
    assert abs(repeats.sum(axis=0)).max() < 1.5 * 3 * 64**0.5
