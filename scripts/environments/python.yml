# The tests' oracles and the Python linters. PyPI's PyTorch would bring gigabytes of CUDA libraries.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - transformers=5.17
  - jinja2
  - pillow
  - sentencepiece
  - pytest=9
  - scikit-build-core
  - ruff=0.16
  - mypy=1.20
  - pip
  - pip:
      - anthropic==2.25.0
      - gguf==0.19.0
      - jsonschema[format-nongpl]==4.26.0
      - langchain-openai==1.8.11
      - langchain-text-splitters==1.2.0
      - ollama==0.6.5
      - openai==3.76.1
      - protobuf
      - pydantic-ai-slim[openai]==2.85.0
      - selenium==4.51.0
