"""Video, models, storage, analysis and exports. Nothing here knows of Qt."""
