from catalogue import PAGE, page


def test_the_catalogue_in_the_docs_is_current():
    assert PAGE.read_text() == page(), "run scripts/catalogue.py"
