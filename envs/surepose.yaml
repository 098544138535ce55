# surepose.post-deploy.sh adds the package and what pyproject.toml requires, bpy included.
channels: [conda-forge]
dependencies:
  - python=3.11  # the only one that bpy 4.5 is built for
  - pip
  - pip:
      - torch==2.13.0  # as in constraints.txt
      - cascadio>=0.1.1  # reads STEP
