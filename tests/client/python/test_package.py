"""The package as a whole: its methods, its generated files, its docs and its installation."""

import ast
import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import tomllib
from client_helpers import ROOT, run_python

import tensord

PROJECT = ROOT / "client/python"


def test_generated_files_are_current():
    generator = runpy.run_path(str(PROJECT / "generate.py"))
    files = generator["render"](generator["compile_schema"]())
    stale = [str(path.relative_to(ROOT)) for path, new in files.items() if path.read_bytes() != new]
    assert not stale, f"out of date; run {generator['COMMAND']}"


def test_each_op_has_a_method_a_docstring_and_a_stub(client):
    stub = ast.parse((PROJECT / "src/tensord/_ops.pyi").read_text()).body[-1]
    stubs = {method.name: method for method in stub.body}
    assert list(stubs) == [op.name for op in client.list_ops()]
    for name, definition in stubs.items():
        method = getattr(tensord.Client, name)
        declared = [a.arg for a in definition.args.args + definition.args.kwonlyargs]
        assert declared == list(inspect.signature(method).parameters)
        assert ast.get_docstring(definition) == inspect.getdoc(method)


def test_a_signature_is_the_request_then_the_options(client):
    assert str(inspect.signature(client.histc)) == (
        "(x, bins=100, min=0, max=0, *, device=None, keep=None, out=None, if_version=None, "
        "priority=None, allow_tf32=None, merge=None, lease=None, timeout=None)"
    )
    with pytest.raises(TypeError, match=r"Client.histc\(\) got an unexpected keyword .* 'bin'"):
        client.histc([1], bin=3)


def test_info_and_list_ops(client):
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    assert client.info().version == tensord.__version__ == project["version"]
    assert client.info().devices[0].name == "cpu"
    op = next(op for op in client.list_ops() if op.name == "scatter_add")
    assert op.rpc == "ScatterAdd" and "bfloat16" in op.dtypes and "cpu" in op.devices


def test_optional_packages_and_global_descriptors_are_left_alone(server):
    source = """
        from google.protobuf import descriptor_pool
        assert c.to_sparse(c.put([0, 1.5])).numpy().nnz == 1
        print([name for name in ("scipy", "torch", "ml_dtypes") if name in sys.modules])
        try:
            descriptor_pool.Default().FindFileByName("tensord/v1/tensor.proto")
        except KeyError:
            print("private")
    """
    assert run_python(server.address, source).split() == ["[]", "private"]


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/tutorial.md", "docs/python.md", "docs/programs.md", "docs/search.md"],
)
def test_the_examples_in_the_docs_run(server, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    run_python(server.address, "\n".join(blocks))


def test_the_example_program_runs(server):
    source = f"import runpy; runpy.run_path({str(ROOT / 'client/examples/python/nearest.py')!r})"
    assert "nearest row: 123\n" in run_python(server.address, source)


def run(*command, **options):
    environment = {name: v for name, v in os.environ.items() if name != "PYTHONPATH"}
    words = [str(word) for word in command]
    subprocess.run(words, check=True, env=environment, timeout=900, **options)


def copy_project(destination):
    shutil.copytree(PROJECT, destination, ignore=shutil.ignore_patterns("__pycache__", "dist"))
    return destination


def install_and_call(folder, address, *requirements):
    """Installs into a new environment that sees neither the checkout nor this environment."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *requirements)
    source = f"""if True:
        import pathlib, numpy as np, tensord
        package = pathlib.Path(tensord.__file__).parent
        assert package.is_relative_to({str(folder / "venv")!r})
        assert (package / "py.typed").exists() and (package / "_ops.pyi").exists()
        c = tensord.connect({address!r})
        assert c.flip([[1, 2], [3, 4]], []).tolist() == [[1, 2], [3, 4]]
        assert c.addr([[1.0]], [2], [3], alpha=0.5).tolist() == [[4]]
        x = np.arange(1e6)
        assert np.array_equal(c.flip(x), x[::-1])
        assert c.to_sparse(c.put([[0, 7]]), "csr").numpy().columns.tolist() == [1]
        try:
            c.mm([1], [1])
            raise AssertionError
        except tensord.Error as error:
            assert error.reason == "SHAPE_MISMATCH"
    """
    run(python, "-c", source, cwd=folder)


@pytest.mark.slow
def test_install_from_a_wheel_beside_the_oldest_dependencies(server, tmp_path):
    project = copy_project(tmp_path / "project")
    run(sys.executable, "-m", "build", "--outdir", tmp_path, project, stdout=subprocess.DEVNULL)
    shutil.rmtree(project)
    [wheel] = tmp_path.glob("tensord-*-py3-none-any.whl")
    oldest = ["protobuf==4.25.*", "grpcio==1.60.*", "numpy==1.26.*"]
    install_and_call(tmp_path, server.address, wheel, *oldest)


@pytest.mark.slow
def test_install_from_a_git_url(server, tmp_path):
    repository = tmp_path / "repository"
    copy_project(repository / "client/python")
    shutil.copy(ROOT / ".gitignore", repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "--message=Copy")
    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    install_and_call(tmp_path, server.address, url)
