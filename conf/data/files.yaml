# @package _global_
data:
  name: files
  source: null  # a language code, a column's name or its position; null goes by the header
  target: null  # as a language, it also chooses the BLEU tokenizer
  references: []  # the columns of further references
  train: null  # one file that holds both sides, or [source_file,target_file]
  valid: null  # null cuts it off data.train; more files in the list are more references
  test: null  # the same, or a name from data.tests, or held_out
  tests: {}  # test sets by name, each given as data.test is
  held_out: 1000  # sources in each split that is cut off; at most a twentieth of them all
  keep_overlap: false  # true also trains on pairs whose sources stand in a validation or test set
  allow_shifted: false  # true trains although the lengths of sources and targets do not fit
  alignments: null  # a file of i-j links for the training pairs; null uses the built-in aligner
  tokenized: false  # true scores the text as it stands
  train_words: null  # keeps longer sources out of training and validation, to test on unseen lengths
  max_length: 256  # tokens; longer training pairs are dropped, other sources are cut
  target_first: false  # true if the files hold the target before the source

  # What is trained on.
  fraction: 1.0  # of the training pairs; a smaller one lies within every larger one
  mix: {}  # further corpora by name, each {train: FILES or corpus: NAME, weight: 1.0, tag: null}
  tag: null  # one token before the sources of this corpus
  test_tag: null  # null is the same
  backtranslation:
    text: null  # a file with a sentence of the target language in each line
    run: null  # the run that translates it; null trains this one the other way round
    beam_size: 1
    weight: 1.0
    tag: null

  # How files are read. `ablatory data` shows what a null comes to.
  format: null  # text, table, json, tmx, sgml, xml, parquet or xlsx
  encoding: null  # of files that are not UTF-8 and have no byte order mark
  separator: null  # tab, comma, semicolon, pipe, '|||' or any character
  quoting: null  # whether " encloses cells, as a spreadsheet writes them
  header: null  # true, false, or its line
  skip_blank_lines: false  # in files of plain lines
  skip_bad_rows: false  # true counts malformed rows, where false refuses them
  group_references: null  # whether the rows of one source in a test set are its references
  limits:
    line_length: 1000000  # characters in a line or a cell
    json_depth: 100
    xml_entity_length: 10000  # characters to which a declared entity may expand
    decompression_ratio: 200
