"""Read the replies of APIs and chat products: their text, their citations and the sources that they carry."""
