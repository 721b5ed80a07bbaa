import base64
import io

from lxml import html
from PIL import Image

from mklvision import Tagger
from samples import write_tag_folders


def test_the_report_is_one_page_that_shows_the_mistakes(small_config, tmp_path):
    train, val = (
        write_tag_folders(tmp_path / n, 25, seed) for n, seed in (("train", 80), ("val", 81))
    )
    for split in (train, val):
        (split / "dots/dots00.jpg").rename(split / f"red/misfiled-{split.name}.jpg")
        (split / "red").rename(split / "a&amp;b {{1}}")
    Tagger.train(train, small_config).evaluate(val, report=tmp_path / "report.html")

    page = html.parse(tmp_path / "report.html").getroot()
    assert [h.text for h in page.iter("h2")][:3] == ["a&amp;b {{1}}", "dots", "stripes"]
    assert len(page.xpath("//svg")) == 6 and not page.xpath("//script | //link")
    assert all(link.startswith(("#", "data:")) for link in page.xpath("//@href | //@src"))
    mistakes, suspects = (
        page.xpath(f"//h2[@id='{n}']/following::small/text()") for n in ("tag-1", "suspects")
    )
    assert "misfiled-val.jpg" in mistakes and set(suspects) == {"misfiled-train.jpg"}
    data = base64.b64decode(page.xpath("//img/@src")[0].partition(",")[2])
    assert Image.open(io.BytesIO(data)).size == (80, 64)
