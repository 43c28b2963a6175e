import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from saakscope.files.points import (
    Points,
    read_pairs,
    read_points,
    read_sides,
    write_curve,
    write_pairs,
    write_points,
)
from saakscope.files.transforms import read_xfm

RAS = [[1.5, -2.25, 3.0], [4.0, 5.0, -6.5]]
FCSV = "# Markups fiducial file version = 5.2\n# CoordinateSystem = {}\n"
TAG = "MNI Tag Point File\nVolumes = {};\n% a comment; with a semicolon\nPoints =\n"


def markups(positions, **settings):
    points = [{"position": position} for position in positions]
    points.insert(1, {"position": "", "positionStatus": "undefined"})
    return json.dumps({"markups": [{"controlPoints": points, **settings}]})


ONE_SIDE = {
    "lps.mrk.json": markups([[-1.5, 2.25, 3], [-4, -5, -6.5]]),
    "ras.JSON": markups(
        np.multiply(RAS, 1000).tolist(), coordinateSystem="RAS", coordinateUnits="um"
    ),
    "lps.fcsv": FCSV.format("LPS")
    + '1,-1.5,2.25,3,0,0,0,1,1,1,0,"a,b",,,2,0\n2,0,0,0,0,0,0,1,1,1,0,c,,,0,0\n'
    + "3,-4,-5,-6.5,0,0,0,1,1,1,0,d,,,2,0\n",
    "excel.fcsv": FCSV.format("1;;;") + "# columns = id;x;y;z;\n1;-1,5;2,25;3\n2;-4;-5;-6,5\n",
    "three.fcsv": "# name = old\na,1.5,-2.25,3,1,1\nb,4,5,-6.5,1,1\n",
    "weights.tag": TAG.format(1) + ' 1.5 -2.25 3 1 7 9 "a;b"\n 4 5 -6.5 bare;',
    "lps.csv": "label,l,p,s,defined\na,-1.5,2.25,3,1\nb,-4,-5,-6.5,1\n",
    "said.csv": "Coordinates in LPS\nX (mm);Y (mm);Z (mm)\n-1,500;2,250;3\n-4;-5;-6,500\n",
    "decimals.csv": "x;y;z\n1.500;-2.250;3.000\n4.000;5.000;-6.500\n",
    "units.csv": "z_cm,y_cm,x_cm\n.3,-.225,.15\n-.65,.5,.4\n",
    "bare.txt": "# points\n 1.5  -2.25 3\n4 5 -6.5\n",
    "bare.csv": "a, 1.5, -2.25, 3\nb, 4, 5, -6.5\n",
    "numbered.tsv": "1\t1,5\t-2,25\t3\n2\t4\t5\t-6,5\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
        return tmp_path / name

    return save


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ONE_SIDE)
def test_every_format_and_frame_gives_the_same_ras_points(saved, name, encoding):
    np.testing.assert_allclose(read_points(saved(name, ONE_SIDE[name], encoding)).positions, RAS)


@pytest.mark.parametrize(
    "text",
    [
        "name,mr_x,mr_y,mr_z,us_x,us_y,us_z\na,1,2,3,4,5,6",
        "MR R;MR A;MR S;US L;US P;US S\n1;2;3;-4;-5;6",
        "usX,usY,usZ,mrX,mrY,mrZ\n4,5,6,1,2,3",
        "x1,x2,y1,y2,z1,z2\n1,4,2,5,3,6",
        "id,mrx,mry,mrz,usx,usy,usz\n7,1,2,3,4,5,6",
        "MR,,,US,,\nx,y,z,x,y,z\n1,2,3,4,5,6",
        "Landmarks of case 1\n\n1,2,3,4,5,6",
    ],
)
def test_pairs_in_one_table(saved, text):
    first, second = read_pairs(saved("pairs.csv", text))
    assert (first.positions.tolist(), second.positions.tolist()) == ([[1, 2, 3]], [[4, 5, 6]])


def test_two_files_pair_by_name_or_else_in_order(saved, refusal):
    first = saved("mr.csv", "name,x,y,z\na,1,1,1\nb,2,2,2")
    for names, expected in (("ba", [4, 3]), ("cd", [3, 4])):
        second = saved("us.csv", "name,x,y,z\n{},3,3,3\n{},4,4,4".format(*names))
        assert read_pairs(first, second)[1].positions[:, 0].tolist() == expected
    assert "can't be paired" in refusal(read_pairs, first, saved("one.csv", "1,2,3"))
    assert "no pairs" in refusal(read_pairs, first)


def test_points_skipped_on_different_sides_are_not_paired_wrongly(saved, refusal):
    def listed(name, skipped):
        points = [{"label": f"{name}-{n}", "position": [n, 0, 0]} for n in range(4)]
        points[skipped]["positionStatus"] = "missing"
        return saved(f"{name}.mrk.json", json.dumps({"markups": [{"controlPoints": points}]}))

    assert "not placed" in refusal(read_pairs, listed("mr", 0), listed("us", 2))
    assert len(read_pairs(listed("mr", 2), listed("us", 2))[0]) == 3


@pytest.mark.parametrize("suffix", [".mrk.json", ".fcsv", ".tag", ".csv"])
@given(positions=arrays(float, (3, 3), elements=st.floats(-1e4, 1e4)))
def test_written_points_come_back_exactly(tmp_path_factory, suffix, positions):
    path = tmp_path_factory.getbasetemp() / f"points{suffix}"
    write_points(path, Points(positions, ("=a, b; c", "é % 1", "3")))
    again = read_points(path)
    np.testing.assert_array_equal(again.positions, positions)
    assert again.names == ("=a, b; c", "é % 1", "3")


@pytest.mark.parametrize("suffix", [".tag", ".csv"])
@pytest.mark.parametrize("count", [0, 2])
def test_written_pairs_come_back(tmp_path, refusal, suffix, count):
    first, second = Points.numbered(RAS[:count]), Points.numbered(np.add(RAS, 1)[:count])
    write_pairs(tmp_path / f"a{suffix}", first, second)
    np.testing.assert_array_equal(
        read_pairs(tmp_path / f"a{suffix}")[1].positions, second.positions
    )
    np.testing.assert_array_equal(
        read_points(tmp_path / f"a{suffix}", 0).positions, first.positions
    )
    assert "2 sets" in refusal(read_points, tmp_path / f"a{suffix}")


def test_a_curve_states_its_frame_and_units(tmp_path):
    write_curve(tmp_path / "route.mrk.json", RAS)
    (curve,) = json.loads((tmp_path / "route.mrk.json").read_text())["markups"]
    assert (curve["type"], curve["coordinateSystem"], curve["coordinateUnits"]) == (
        "Curve",
        "LPS",
        "mm",
    )
    assert curve["controlPoints"][0]["position"] == [-1.5, 2.25, 3]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tag", TAG.format(2) + "1 2 3 4 5 6\n1 2 3 4 5 6", "cut short"),
        ("a.tag", TAG.format(2) + '1 2 3 4 5 6\n1 2 3 4 5 "";', "line 6: has 5 numbers"),
        ("a.fcsv", FCSV.format("IJK") + "1,1,2,3", "only RAS and LPS"),
        ("a.fcsv", FCSV.format("RAS") + "1,1,2,3\n2,1,x,3", "line 4"),
        ("a.json", markups([[1, 2, float("nan")]]), "finite"),
        ("a.json", markups([[1, 2]]), "damaged"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", markups(RAS).replace("undefined", "done"), "unknown positionStatus"),
        ("a.csv", "one,two\n1,2", "needs the columns"),
        ("a.csv", "x1,y1,z1,x2,y2\n1,2,3,4,5", "needs the column z beside x2, y2"),
        ("a.csv", "i,j,k\n1,2,3", "voxel"),
        ("a.csv", "1,2,3\n\n4,x,6\n7,8,9", "line 3"),
        ("a.csv", "1,x,3\n4,5,6\n7,8,9", "line 1"),
        ("a.xlsx", "x", "unknown format"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_files_name_the_cause(saved, refusal, name, text, cause):
    assert cause in refusal(read_sides, saved(name, text))


@pytest.mark.parametrize("name", ONE_SIDE)
def test_fuzzed_files_are_read_or_refused(saved, fuzz, name):
    for sides in fuzz(read_sides, saved(name, ONE_SIDE[name]), 120):
        assert all(side.positions.shape == (len(side.names), 3) for side in sides)
        assert all(np.isfinite(side.positions).all() for side in sides)


def test_transforms_are_read_and_survive_fuzzing(tmp_path, scan, fuzz):
    numbers = " ".join(map(repr, scan.affine[:3].ravel().tolist()))
    (tmp_path / "a.xfm").write_text(
        f"MNI Transform File\nTransform_Type = Linear;\nLinear_Transform =\n{numbers};\n"
    )
    np.testing.assert_array_equal(read_xfm(tmp_path / "a.xfm"), scan.affine)
    assert all(np.isfinite(matrix).all() for matrix in fuzz(read_xfm, tmp_path / "a.xfm"))


def test_real_landmark_files(real_data):
    folder = real_data / "formats"
    listed, marked = (read_points(path) for path in sorted((folder / "afids").glob("tpl-*")))
    np.testing.assert_allclose(listed.positions, marked.positions)
    assert listed.positions[0].tolist() == pytest.approx([-0.231, 2.93275, -4.899])
    assert read_points(folder / "slicer" / "L1.fcsv").names == ("L1-P1", "L1-P2")
    old = read_points(folder / "slicer" / "slicer3.fcsv")
    assert (len(old), old.positions[0].tolist()) == (56, [12.5, -93.5, 7.5])
    assert read_pairs(folder / "minc2_simple" / "tags.tag")[1].positions[3, 0] == 29.6057777404785
    scales = np.linalg.svd(read_xfm(folder / "minc2_simple" / "test.xfm")[:3, :3])[1]
    np.testing.assert_allclose(scales, [1.3, 1.1, 0.5], 1e-5)
    assert all(len(read_pairs(path)[0]) >= 15 for path in (real_data / "resect").glob("*.tag"))
