//! Edge lists, as people have them.

use tenuis_core::Result;
use tenuis_io::Source;
use tenuis_io::edge_list::ReadOptions;

/// The edges as `source>target:weight`, by their ids.
fn read_with(options: ReadOptions, text: &str) -> Result<String> {
    let list = options.read(Source::reader(text.as_bytes()))?;
    let name = |node: usize| {
        list.ids.as_ref().map_or(node.to_string(), |ids| ids.id(node).unwrap().into())
    };
    let weights = list.weights.as_ref().map(tenuis_dense::Dense::to_vec::<f32>).transpose()?;
    let ends = list.sources.to_vec()?.into_iter().zip(list.targets.to_vec()?);
    let edges = ends.enumerate().map(|(at, (source, target))| {
        let weight = weights.as_ref().map_or(String::new(), |weights| format!(":{}", weights[at]));
        format!("{}>{}{weight}", name(source), name(target))
    });
    Ok(Vec::from_iter(edges).join(" "))
}

fn read(text: &str) -> Result<String> {
    read_with(ReadOptions::new(), text)
}

#[test]
fn every_usual_form_gives_the_same_edges() -> Result<()> {
    for text in [
        "# Directed graph: web.txt\n# Nodes: 3, Edges: 2\n# FromNodeId\tToNodeId\n0\t1\n1\t20\n",
        "% sym unweighted\n%2 3 3\n0 1 \n\n  1   20",
        "\u{feff}0,1\r\n#2,3\r\n1,20\r\n",
        "0\t1\n1 20 # the last\n",
        "0, 1 # the first\n1, 20\n",
        "0 1 {}\n1 20 {}\n",
        "0 1 likes\n1 20 hates\n",
        "0,1.0\n1,20.0\n",
        "u;v\n0;1\n1;20\n",
        ",u,v\n0,0,1\n1,1,20\n",
        "time,Target_ID,Source_ID\n5,1,0\n6,20,1\n",
    ] {
        assert_eq!(read(text)?, "0>1 1>20", "{text}");
    }
    for text in [
        "0 1 2\n1 20 0.5\n",
        "0\t1 2 1700000000\n1\t20 0.5 1700000001\n",
        "0 1 {'weight': 2}\n1 20 {'weight': 0.5}\n",
        "u,v,w\n0,1,2\n1,20,0.5\n",
        "0;1;2,0\n1;20;0,5\n",
        "Ends,,Measures\nsource,target,weight\n0,1,2\n1,20,0.5\n",
        "Source,Target,Type,Weight\n0,1,Directed,2\n1,20,Directed,.5\n",
    ] {
        assert_eq!(read(text)?, "0>1:2 1>20:0.5", "{text}");
    }
    for text in [
        "Route 66\tNew York\nNew York\tApt # 5\n",
        "from,to\nRoute 66,New York\nNew York,Apt # 5\n",
        "\"Route 66\"  \"New York\"\n\"New York\" \"Apt # 5\"\n",
    ] {
        assert_eq!(read(text)?, "Route 66>New York New York>Apt # 5", "{text}");
    }
    for text in ["", "# Nodes: 0\n", "source,target\n"] {
        assert_eq!(read(text).map_err(|error| error.context(text))?, "");
    }
    Ok(())
}

#[test]
fn whole_numbers_keep_their_order_and_other_ids_their_spelling() -> Result<()> {
    let ids = |text: &str| -> Result<_> {
        let list = ReadOptions::new().read(Source::reader(text.as_bytes()))?;
        Ok(Vec::from_iter(list.ids.unwrap().ids().iter()).join(" "))
    };
    assert_eq!(ids("10 9\n0 9000000000000\n")?, "0 9 10 9000000000000");
    assert_eq!(ids("7 007\n-1 +7\n")?, "7 007 -1 +7");
    assert_eq!(ids("99999999999999999999 1\n")?, "99999999999999999999 1");
    Ok(())
}

#[test]
fn options_settle_what_a_file_leaves_open() -> Result<()> {
    let new = ReadOptions::new;
    for (text, words, options, due) in [
        ("ann,#tea\n#rum,ann\n", "comments", new().comments(false), "ann>#tea #rum>ann"),
        ("#tea #rum\n#rum #gin\n", "comments", new().comments(false), "#tea>#rum #rum>#gin"),
        ("ann,bob\ncy,dee\n", "header", new().header(false), "ann>bob cy>dee"),
        ("0,1,2\n1,0,3\n", "header", new().header(true), "1>0"),
        ("1 2 2020-01-31\n2 3 2020-02-01\n", "unweighted", new().unweighted(), "1>2 2>3"),
        ("1 2 1082040961\n2 3 1082155839\n", "times", new().unweighted(), "1>2 2>3"),
        ("1 2 4e9\n2 3 2e9\n", "weights(2)", new().weights(2), "1>2:4000000000 2>3:2000000000"),
        ("key,value\n1,2\n", "unweighted", new().unweighted(), "1>2"),
        ("1/2\n2/3\n", "delimiter", new().delimiter("/"), "1>2 2>3"),
    ] {
        let error =
            read_with(if text.starts_with("ann,#") { new().header(false) } else { new() }, text);
        assert!(error.as_ref().is_err_and(|error| error.to_string().contains(words)), "{error:?}");
        assert_eq!(read_with(options, text)?, due);
    }
    assert_eq!(read_with(new().ends("b", "a").weights("n"), "a,b,n\nx,y,3\n")?, "y>x:3");
    let attributes = "1 2 {'age': 0, 'weight': 3}\n";
    assert!(read_with(new().header(false), attributes).is_err());
    assert_eq!(read_with(new().delimiter(" "), attributes)?, "1>2:3");
    assert_eq!(read_with(new().nodes(9), "8.0e0 2.0e0\n")?, "8>2");
    Ok(())
}

#[test]
fn a_fault_is_named_with_its_line() {
    let long = "1 2\n# so far so good\n".repeat(20_000);
    for (options, text, words) in [
        (ReadOptions::new(), &*format!("{long}3\n"), "line 40001: column 2 is not there"),
        (ReadOptions::new(), "1,2\n# gap\n3,\n", "line 3, column 2: the id is missing"),
        (ReadOptions::new(), "1 2 3\n1 2 x\n2 3 4\n", "line 2, column 3: \"x\" is not a number"),
        (ReadOptions::new(), "1 2 {'weight': 3}\n2 3 {'age': 4}\n", "line 2, column 4: it is no"),
        (ReadOptions::new(), "%%MatrixMarket matrix\n3 3 1\n1 2 5\n", "matrix_market::read"),
        (ReadOptions::new().nodes(3), "0 1\n2 3\n", "line 2, column 2: there is no node 3"),
    ] {
        let error = read_with(options, text).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
