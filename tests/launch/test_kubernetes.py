import yaml

from tests.support import NO_SSL, REPO, cli, content, run, tones


def test_the_pods_of_the_indexed_job_make_what_one_run_does(tmp_path):
    job = yaml.safe_load((REPO / "egs/cluster/indexed_job.yaml").read_text())["spec"]
    (container,) = job["template"]["spec"]["containers"]
    assert (job["completionMode"], container["command"]) == ("Indexed", ["python", "-m", "preprocess"])
    arguments = [argument.replace("/data", str(tmp_path)) for argument in container["args"]]
    light = NO_SSL, "~stages.pitch", "workers=0"
    run(tones(tmp_path / "corpus", 10), tmp_path / "local", *light)
    for index in reversed(range(job["completions"])):
        assert cli(*arguments, *light, JOB_COMPLETION_INDEX=str(index)).returncode == 0
    assert content(tmp_path / "out") == content(tmp_path / "local")
