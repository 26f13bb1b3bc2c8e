from dsa_review.model.errors import UserError


def test_a_job_delivers_its_result_or_its_error(window, settle):
    results = []
    window.session.run("Adding", lambda progress: 1 + 1, results.append)
    settle()
    assert results == [2]

    def refuse(progress):
        raise UserError("<b>No</b>")

    window.session.run("Refusing", refuse, results.append)
    settle()
    assert results == [2]
    assert window.banner.text() == "<b>No</b>"
    assert window.job_bar.isHidden()
