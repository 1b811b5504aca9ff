"""The deformable part model: a root filter and six parts on springs, over HOG features."""
