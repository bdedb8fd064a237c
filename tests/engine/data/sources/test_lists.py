from pathlib import Path

import openpyxl
import pytest

from engine.config.options import Config
from engine.data.sources import open_source
from engine.errors import InputError
from tests.engine.data.sources.layouts import described, lay_out, opened, refused, spelled
from tests.helpers import write_classes, write_image


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "path,label\nx 1.png,cat\ny.png,dog\n"),
        ("a.csv", "\ufeffMy photos;\r\n\r\nLabel;File Name\r\ncat;x 1.png\r\n;\r\n dog ;y.png\r\n"),
        ("a.csv", ",path,label\n0,x 1.png,cat\n1,y.png,dog\n2,./y.png,dog\n"),
        ("a.csv", "x 1.png,cat\ny.png,dog\n"),
        ("a[0].tsv", "image\tclass\nx 1.png\tcat\ny.png\tdog"),
        ("a.txt", "x 1.png cat\n\ny.png dog\n"),
    ],
)
def test_lists_as_people_save_them(tmp_path, name, text):
    write_image(tmp_path / "x 1.png")
    write_image(tmp_path / "y.png")
    Path(name).write_bytes(text.encode())
    assert described(open_source(Config(data=name))) == [
        ("x 1.png", "cat", "train"),
        ("y.png", "dog", "train"),
    ]


def test_a_list_per_split_never_puts_a_file_in_two(tmp_path):
    write_classes(tmp_path, {"n": 4})
    Path("ImageNet_LT_train.txt").write_text("n/0.png 0\nn/1.png 1\n")
    Path("ImageNet_LT_test.txt").write_text("n/1.png 1\nn/2.png 0\n")
    assert described(open_source(Config(data="."))) == [
        ("0.png", "0", "train"),
        ("1.png", "1", "train"),
        ("2.png", "0", "test"),
    ]
    Path("ImageNet_LT_test.txt").write_text("n/1.png 0\nn/2.png 0\n")
    with pytest.raises(InputError, match="two labels"):
        open_source(Config(data="."))


def test_kaggles_flat_imagenet(tmp_path):
    for number in (1, 2):
        write_image(tmp_path / f"ILSVRC/Data/CLS-LOC/val/v{number}.JPEG")
    Path("LOC_val_solution.csv").write_text(
        "ImageId,PredictionString\nv1,n02 1 2 3 4 n02 5 6 7 8\nv2,n01 1 2 3 4 \n"
    )
    assert described(open_source(Config(data="."))) == [
        ("v1.JPEG", "n02", "val"),
        ("v2.JPEG", "n01", "val"),
    ]
    assert len(open_source(Config(data="ILSVRC")).labels) == 2
    write_classes(tmp_path / "imagenet-r", {"n03": 3})
    assert open_source(Config(data="imagenet-r")).classes == ["n03"]


def test_a_table_beside_class_folders(tmp_path):
    for split in ("train", "test"):
        write_classes(tmp_path / "data" / split, {"a": 1, "b": 1})
    rows = "train/a/0.png,x\ntrain/b/0.png,y\n"
    Path("data/notes.csv").write_text(f"path,camera\n{rows}")
    assert open_source(Config(data="data")).splits.tolist() == ["train"] * 2 + ["test"] * 2
    Path("data/notes.csv").write_text(f"path,label\n{rows}")
    source = open_source(Config(data="data"))
    assert source.classes == ["x", "y"]
    assert source.notes[1:] == ["Left out folders that notes.csv has nothing of: test"]


PETS = "pics/a.png pics/b.jpg pics/c.png pics/d.png"
PETS_READ = "pics/a.png:cat:train pics/b.jpg:dog:train pics/c.png:cat:train pics/d.png:dog:train"


@pytest.mark.parametrize("data", ["data", "data/{}"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", "id,breed\na,cat\nb,dog\nc,cat\nd,dog"),
        ("l.csv", "photo,animal\na,cat\nb,dog\nc,cat\nd,dog"),
        ("l.csv", "id,shot,label\n1,a.png,cat\n2,b.jpg,dog\n3,c.png,cat\n4,d.png,dog"),
        ("l.csv", "file,label\nA.PNG,cat\npics\\b.jpg,dog\n./pics/c.png,cat\nd,dog"),
        ("l.csv", "image,cat,dog,y\na,1.0,0.0,0\nb,0.0,1.0,0\nc,1.0,0.0,0\nd,0.0,1.0,0"),
        ("l.csv", "image,category,label\na,pet,cat\nb,pet,dog\nc,pet,cat\nd,wild,dog"),
        ("l.csv", "image,label\na,['cat']\nb,['dog']\nc,['cat']\nd,['dog']"),
        ("l.csv", "cat,pics/a.png\ndog,pics/b.jpg\ncat,pics/c.png\ndog,pics/d.png"),
        ("l.txt", "a.png cat 0 9\nb.jpg dog 3 7\nc.png cat 1 5\nd.png dog 2 5"),
        ("l.txt", "p1 a.png cat\np1 b.jpg dog\np2 c.png cat\np3 d.png dog"),
        ("l.txt", "a cat 1\nb dog 4\nc cat 2\nd dog 7"),
        ("l.json", '{"a": "cat", "b": "dog", "c": "cat", "d": "dog"}'),
        ("l.txt", "label  image\ncat    a\ndog    b\ncat    c\ndog    d"),
        ("meta/l.csv", "id,label\na,cat\nb,dog\nc,cat\nd,dog"),
        (
            "meta/l.csv",
            "path,label\npics/a.png,cat\npics/b.jpg,dog\npics/c.png,cat\npics/d.png,dog",
        ),
        (
            "pics/l.jsonl",
            '{"file_name": "a.png", "label": "cat"}\n{"file_name": "b.jpg", "label": "dog"}\n'
            '{"file_name": "c.png", "label": "cat"}\n{"file_name": "d.png", "label": "dog"}',
        ),
    ],
)
def test_lists_of_every_shape_read_alike(name, text, data):
    lay_out(PETS, {name: text, "README.txt": "Pets.\nSee a.png and b.jpg, for example.\n\nEnjoy."})
    assert spelled(opened(data.format(name))) == PETS_READ


def test_a_workbook_that_has_dropped_the_zeros_of_its_ids():
    lay_out("scans/007.png scans/008.png scans/009.png")
    book = openpyxl.Workbook()
    for row in (["Scans"], [], ["Image ID", "Diagnosis"], [7, 1], [8, 0], [9, 1]):
        book.active.append(row)
    book.save("data/labels.xlsx")
    assert [label for _, label, _ in described(opened())] == ["1", "0", "1"]


def test_paths_from_the_working_directory_or_another_machine():
    lay_out(PETS)
    rows = [word.split(":")[:2] for word in PETS_READ.split()]
    Path("../elsewhere").mkdir(exist_ok=True)
    table = Path("../elsewhere/l.csv")
    table.write_text("".join(f"data/{path},{label}\n" for path, label in rows))
    assert spelled(opened(str(table))) == PETS_READ
    table.write_text("".join(f"C:\\old\\{path},{label}\n" for path, label in rows))
    assert "--images" in refused(str(table))
    assert spelled(opened(str(table), images="data")) == PETS_READ
    assert spelled(opened(str(table), images="data/pics")) == PETS_READ


def test_what_is_left_out_is_counted_and_other_columns_stay_in_step():
    lay_out(PETS, {"l.csv": "image,sender,label\ne,6,cat\na,07,cat\nc,8,\nb,,dog\na,9,cat"})
    source = opened()
    assert spelled(source) == "pics/a.png:cat:train pics/b.jpg:dog:train"
    assert source.columns["sender"].tolist() == ["07", ""]
    assert source.notes == [
        "Read l.csv (images: image; label: label)",
        "Left out 1 unlabelled image: pics/c.png",
        "Left out 1 image not listed in l.csv: pics/d.png",
        "Left out 1 row whose image is missing: data/e",
        "Left out 1 repeat of the same file: pics/a.png",
    ]


def labelled_as(labels):
    rows = "".join(f"{n}.png\t{label}\n" for n, label in enumerate(labels))
    lay_out(" ".join(f"{n}.png" for n in range(len(labels))), {"l.tsv": f"path\tlabel\n{rows}"})


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "1.0", "1.000e+00", "NA", "nan"], ["0", "1"]),
        (["-1", "1"], ["1", "-1"]),
        (["EU", "NA", "None", "#N/A"], ["EU", "NA", "None"]),
        (["lion", "sea lion", "tench, Tinca tinca"], ["lion", "sea lion", "tench, Tinca tinca"]),
        (["cat|tabby", "cat|manx", "dog|pug"], ["cat|manx", "cat|tabby", "dog|pug"]),
        (["[0, 1, 0]", "[1. 0. 0.]"], ["0", "1"]),
    ],
)
def test_what_label_cells_mean(labels, classes):
    labelled_as(labels)
    assert sorted(opened().classes) == sorted(classes)


@pytest.mark.parametrize("both", ["cat|dog", "cat; dog", "cat,dog", "cat dog", "['cat', 'dog']"])
def test_several_labels_in_a_cell_are_refused(both):
    labelled_as(["cat", "dog", both])
    assert "row 3 has several labels" in refused()


@pytest.mark.parametrize(
    ("text", "message", "flags"),
    [
        (
            "image,cat,dog,X\na,1,0,1\nb,0,1,0\nc,1,0,0\nd,0,1,1",
            "several labels",
            {"label_column": "cat,dog"},
        ),
        (
            "image,label,truth\na,cat,cat\nb,cat,dog\nc,dog,cat\nd,dog,dog",
            "--label-column 'truth'",
            {"label_column": "truth"},
        ),
        (
            "image,coat,kind\na,red,cat\nb,red,dog\nc,tan,cat\nd,tan,dog",
            "--label-column",
            {"label_column": "kind"},
        ),
        (
            "image,patient\na,cat\nb,dog\nc,cat\nd,dog",
            "--label-column",
            {"label_column": "patient"},
        ),
        (
            "a.png,p1,cat\nb.jpg,p1,dog\nc.png,p2,cat\nd.png,p2,dog",
            "--label-column 3",
            {"label_column": "3"},
        ),
        (
            "one,two,label\nb.jpg,a.png,cat\nc.png,b.jpg,dog\nd.png,c.png,cat\na.png,d.png,dog",
            "--path-column 'two'",
            {"path_column": "two"},
        ),
    ],
)
def test_a_doubt_is_refused_and_a_flag_settles_it(text, message, flags):
    lay_out(PETS, {"l.csv": text})
    for data in ("data", "data/l.csv"):
        assert message in refused(data)
        assert spelled(opened(data, **flags)) == PETS_READ
        assert "unknown column 'typo'" in refused(data, **dict.fromkeys(flags, "typo"))


@pytest.mark.parametrize("last", ["9.png,?,0,0", "Total,3,3,3"])
def test_a_stray_cell_loses_no_one_hot_class(last):
    rows = [f"{n}.png,{n % 3 == 0:d},{n % 3 == 1:d},{n % 3 == 2:d}" for n in range(9)]
    lay_out(
        " ".join(f"{n}.png" for n in range(10)), {"l.csv": "\n".join(["file,X,Y,Z", *rows, last])}
    )
    assert "column 'X', data row 10" in refused()


def test_ids_in_two_folders_need_the_flag_unless_one_has_masks():
    lay_out(
        "small/a.png small/b.png masks/a.png masks/b.png masks/c.png",
        {"train.csv": "id,label\na,x\nb,y\nc,y"},
    )
    assert spelled(opened()) == "small/a.png:x:train small/b.png:y:train"
    lay_out("large/a.png large/b.png")
    assert "--images" in refused()
    assert spelled(opened(images="data/large")) == "large/a.png:x:train large/b.png:y:train"


def test_a_competition_whose_splits_number_their_images_alike():
    lay_out(
        "train_images/0.png train_images/1.png test_images/0.png test_images/2.png",
        {
            "train.csv": "id,light,label\n0,day,x\n1,day,y\n2,dusk,y",
            "test.csv": "id,light\n0,day\n2,dusk",
            "sample_submission.csv": "id,label\n0,x\n2,x",
        },
    )
    source = opened()
    assert spelled(source) == "train_images/0.png:x:train train_images/1.png:y:train"
    assert source.notes[1].startswith("Left out 2 unlabelled images")


@pytest.mark.parametrize(
    ("images", "tables", "expected"),
    [
        pytest.param(
            "train/n1/images/a.png train/n2/images/b.png val/images/c.png val/images/d.png "
            "test/images/e.png",
            {
                "val/val_annotations.txt": "c.png\tn2\t0\t32\t44\nd.png\tn1\t5\t7\t60",
                "train/n1/n1_boxes.txt": "a.png\t0\t1\t2",
                "wnids.txt": "n1\nn2",
                "words.txt": "n1\tgold fish\nn2\tnewt, eft",
            },
            "train/n1/images/a.png:n1:train train/n2/images/b.png:n2:train "
            "val/images/c.png:n2:val val/images/d.png:n1:val",
            id="a flat split with its annotations",
        ),
        pytest.param(
            "train/007/a.png train/008/b.png test/c.png",
            {"Test.csv": "Width,ClassId,Path\n30,8,test/c.png"},
            "test/c.png:008:test train/007/a.png:007:train train/008/b.png:008:train",
            id="a list for one split",
        ),
        pytest.param(
            "train/images/a.png train/images/b.png test/c.png",
            {
                "train/metadata.csv": "file_name,label\nimages/a.png,x\nimages/b.png,y",
                "test/metadata.jsonl": '{"file_name": "c.png", "label": "y"}',
            },
            "test/c.png:y:test train/images/a.png:x:train train/images/b.png:y:train",
            id="hugging face",
        ),
        pytest.param(
            "train/a.png train/b.png test/c.png",
            {"metadata.csv": "file_name,label\ntrain/a.png,x\ntrain/b.png,y\ntest/c.png,y"},
            "test/c.png:y:test train/a.png:x:train train/b.png:y:train",
            id="one list over split folders",
        ),
        pytest.param(
            "images/a.jpg images/b.jpg images/c.jpg annotations/trimaps/a.png "
            "annotations/trimaps/c.png",
            {"annotations/trainval.txt": "a 1 1 1\nb 2 2 1", "annotations/test.txt": "c 2 2 1"},
            "images/a.jpg:1:train images/b.jpg:2:train images/c.jpg:2:test",
            id="lists in a folder of their own",
        ),
        pytest.param(
            "images_part_1/a.png images_part_2/b.png images_part_2/c.png",
            {"metadata.csv": "lesion_id,image_id,dx,age\nL1,a,nv,40\nL1,b,nv,40\nL2,c,mel,50"},
            "images_part_1/a.png:nv:train images_part_2/b.png:nv:train "
            "images_part_2/c.png:mel:train",
            id="images in several folders",
        ),
        pytest.param(
            "a.png b.png c.png",
            {"l.txt": "a.png train x\nb.png train y\nc.png valid y"},
            "a.png:x:train b.png:y:train c.png:y:val",
            id="a split column with no name",
        ),
        pytest.param(
            "x/a.png y/b.png y/c.png",
            {"l.csv": "file,phase\na.png,train\nb.png,train\nc.png,test"},
            "x/a.png:x:train y/b.png:y:train y/c.png:y:test",
            id="splits for class folders",
        ),
        pytest.param(
            "a.png b.png c.png",
            {"labels.csv": "a.png,x\nb.png,y\nc.png,y", "test.csv": "c.png,y"},
            "a.png:x:train b.png:y:train c.png:y:test",
            id="all, and those held out",
        ),
        pytest.param(
            "x/0.png x/1.png y/0.png",
            {"l.csv": "file,label,split\n0.png,x,train\n1.png,x,test\n0.png,y,train"},
            "x/0.png:x:train x/1.png:x:test y/0.png:y:train",
            id="bare names in class folders",
        ),
        pytest.param(
            "x/0.png y/1.png y/2.png",
            {
                "classes.txt": "0 ex\n1 why",
                "images.txt": "1 x/0.png\n2 y/1.png\n3 y/2.png\n4 y/3.png",
                "train.txt": "x/0.png\ny/1.png",
            },
            "x/0.png:x:train y/1.png:y:train y/2.png:y:train",
            id="tables that are no labels",
        ),
    ],
)
def test_published_layouts(images, tables, expected):
    lay_out(images, tables)
    assert spelled(opened()) == expected


def test_a_table_describes_the_images_in_class_folders():
    lay_out("x/a.png x/b.png y/c.png y/d.png", {"l.csv": "image,patient\nd,p2\na,p1\nb,p1"})
    source = opened()
    assert (source.classes, source.columns["patient"].tolist()) == (
        ["x", "y"],
        ["p1", "p1", "", "p2"],
    )

    lay_out(tables={"l.csv": "image,light\na,day\nb,dusk\nc,day\nd,day"})
    assert "--label-column 'light', or --label-column none" in refused()
    assert opened(label_column="light").classes == ["day", "dusk"]
    assert opened(label_column="none").classes == ["x", "y"]


def test_a_folder_for_each_patient_is_not_taken_for_a_class():
    lay_out("p1/a.png p2/b.png p3/c.png", {"l.csv": "file,kind\na.png,x\nb.png,y\nc.png,y"})
    assert "--label-column 'kind'" in refused()


def test_a_list_must_name_the_classes_as_the_training_folders_do():
    lay_out("train/cat/a.png train/dog/b.png test/c.png", {"test.csv": "path,label\ntest/c.png,1"})
    assert "name them alike" in refused()


def test_one_long_path_widens_no_array():
    long = "p" * 2000
    lay_out(PETS, {"l.csv": f"path,label,note\npics/a.png,x,{long}\npics/b.jpg,y,\n{long}.png,y,"})
    source = opened()
    assert len(source.labels) == 2
    assert source.columns["note"].itemsize < 100
    assert max(map(len, source.notes)) < 200
