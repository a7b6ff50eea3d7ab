import gzip

import pytest

STAFF = """ID:int,NAME:string,SHOP:int,TOWN:string,SINCE:date
1,"Ada",10,,"2001-02-03"
2,"Ben",20,"Leeds","2004-05-06"
3,"Cy",20,"York",
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A folder for models, with `shop/` in it. The working directory is another one."""
    (tmp_path / "home/shop").mkdir(parents=True)
    (tmp_path / "home/shop/STAFF.csv.gz").write_bytes(gzip.compress(STAFF.encode()))
    (tmp_path / "home/shop/SHOPS.csv").write_text("SHOP:int,NAME:string\n10,Toys\n20,Tools\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def write(home):
    def write(text, name="model.json", encoding="utf-8"):
        (home / name).write_text(text, encoding=encoding, newline="")
        return home / name

    return write
